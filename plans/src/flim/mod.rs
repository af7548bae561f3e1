//! Training any model of images: filters from markers, layer by layer, and then a head or the whole network.
//!
//! To evaluate a [`Method`], learn its [`Filters`] once, since they depend on the markers alone. Then
//! [fit](Method::fit) it on each fold's training rows and [score](Fitted::score) the others.

mod explain;
mod filters;
mod review;
mod svm;

use arbora_learn::flim::{Base, Depth, Recipe};
use arbora_learn::{Epoch, Head, Seed};
use arbora_tasks::codec::digest;
use arbora_tasks::features::Features;
use arbora_tasks::images::Images;
use arbora_tasks::markers::MarkedImage;
use arbora_tasks::networks::{Assemble, FitNetwork, Network, ScoreImages};
use arbora_tasks::source::Location;
use arbora_tasks::views::MapImages;
use arbora_tasks::{Error, Result, Trained};
pub use explain::{ExplainImages, Explanation};
pub use filters::Filters;
use ndarray::{Array2, Axis, concatenate};
pub use review::{MapRows, Review, Reviewed};
use serde::{Deserialize, Serialize};

use crate::cluster::all;
use crate::{Cluster, Plan};

/// How many pixels make a task of scoring: enough to outweigh its dispatch.
const SCORED_PIXELS: usize = 1 << 18;

/// How to train, whatever the images.
#[derive(Clone, Serialize, Deserialize)]
pub struct Method {
    pub recipe: Recipe,
    pub heads: Vec<Head>,
    /// Empty unless the recipe's filters come from markers.
    pub markers: Vec<MarkedImage>,
    /// The file that the recipe's `weights` names.
    pub weights: Option<Location>,
    pub shard_rows: Option<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LabelledImages {
    pub images: Images,
    pub labels: Vec<u32>,
    pub classes: usize,
}

impl LabelledImages {
    #[must_use]
    pub fn select(&self, rows: &[usize]) -> Self {
        let labels = rows.iter().filter_map(|&row| self.labels.get(row).copied()).collect();
        Self { images: self.images.select(rows.iter().copied()), labels, classes: self.classes }
    }
}

/// A network with one of the method's heads.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fitted {
    pub network: Network,
    /// Empty if nothing was trained by backpropagation.
    pub curve: Vec<Epoch>,
    shared: bool,
}

impl Method {
    /// A network for each head, in order. Filters that are trained are trained once for all heads.
    ///
    /// Say that features are `shared` if other calls have the same filters and some of the same images. Workers
    /// then keep each image's features, which depend on that image and the filters alone. It begins no stage.
    pub async fn fit(
        &self,
        cluster: &Cluster,
        filters: &Filters,
        examples: &LabelledImages,
        seed: Seed,
        shared: bool,
    ) -> Result<Vec<Fitted>> {
        let [height, width, _] = examples.images.size;
        self.recipe.cells(height, width)?;
        if examples.images.rows() != examples.labels.len() {
            return Err(Error::input("every image needs a label"));
        }
        arbora_learn::folds::classes_present(&examples.labels)?;
        let is_tuned_vgg = matches!(self.recipe.base, Base::VggFt | Base::VggFe);
        // Filters that are trained here serve only this call's heads, or both of the paper's uses of VGG-FT.
        let shared = shared && (!self.recipe.base.trains_filters() || self.heads.len() > 1 || is_tuned_vgg);
        let features = |layers| Features { images: examples.images.clone(), layers, shared };
        let weights = match &self.weights {
            Some(location) => cluster.sources(location).await?.pop(),
            None => None,
        };
        let backpropagate = async |head| {
            let base = if is_tuned_vgg { Base::VggFt } else { self.recipe.base };
            let recipe = Recipe { base, head, ..self.recipe.clone() };
            let (labels, classes) = (examples.labels.clone(), examples.classes);
            let (features, weights) = (features(filters.layers), weights.clone());
            let task = FitNetwork { recipe, head, features, weights, labels, classes, seed };
            let (network, curve) =
                cluster.shared(digest(&task)?, |cluster| async move { cluster.run(task).await }).await?;
            Ok::<_, Error>(Fitted { network, curve, shared })
        };
        let whole =
            if self.recipe.base.trains_filters() { Some(backpropagate(Head::Mlp).await?) } else { None };

        let mut fitted = Vec::new();
        for &head in &self.heads {
            let (whole, backpropagated) = (whole.clone(), backpropagate(head));
            let layers = whole.as_ref().map_or(filters.layers, |whole| whole.network.layers);
            let svm = self.fit_svm(cluster, features(layers), examples);
            fitted.push(async move {
                match (head, whole) {
                    (Head::Svm, whole) => {
                        let curve = whole.map(|whole| whole.curve).unwrap_or_default();
                        Ok(Fitted { network: Network { layers, head: svm.await? }, curve, shared })
                    }
                    (_, Some(whole)) => Ok(whole),
                    (_, None) => backpropagated.await,
                }
            });
        }
        all(fitted).await
    }
}

impl Fitted {
    /// A row for each image, and a column for each class.
    pub async fn score(&self, cluster: &Cluster, images: &Images) -> Result<Array2<f32>> {
        let (network, shared, [height, width, _]) = (self.network, self.shared, images.size);
        let rows = (SCORED_PIXELS / height.saturating_mul(width).max(1)).clamp(1, 256);
        let tasks = images.chunks(rows).map(|images| ScoreImages { network, images, shared }).collect();
        let scores = cluster.run_all(tasks).await?;
        Ok(concatenate(Axis(0), &scores.iter().map(|shard| shard.view()).collect::<Vec<_>>())?)
    }

    /// A place on the plane for each of the images, which should be those that `tsne::sample` chose.
    pub async fn map(
        &self,
        cluster: &Cluster,
        images: &Images,
        depth: Depth,
        seed: Seed,
    ) -> Result<Vec<[f32; 2]>> {
        cluster
            .run(MapImages {
                network: self.network,
                images: images.clone(),
                depth,
                shared: self.shared,
                seed,
            })
            .await
    }
}

/// Trains the method's first head on all of the images.
#[derive(Serialize, Deserialize)]
pub struct TrainFlim {
    pub method: Method,
    pub examples: LabelledImages,
    pub seed: Seed,
}

impl Plan for TrainFlim {
    type Report = Trained;

    async fn run(self, cluster: &Cluster) -> Result<Trained> {
        let filters = self.method.filters(cluster, self.examples.images.size, self.seed).await?;
        cluster.begin_stage("training", 0);
        let fitted = self.method.fit(cluster, &filters, &self.examples, self.seed, false).await?;
        let Fitted { network, .. } = fitted.first().ok_or_else(|| Error::input("no head is named"))?;
        Ok(Trained { arrays: cluster.run(Assemble(*network)).await?, notes: filters.notes })
    }
}
