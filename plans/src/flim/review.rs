//! What the studio asks for: a verdict on the markers as they stand, and a map of the images.

use arbora_learn::Seed;
use arbora_learn::flim::Depth;
use arbora_learn::metrics::{Quality, best_classes};
use arbora_tasks::networks::Network;
use arbora_tasks::tsne::Embed;
use arbora_tasks::views::{ViewNetwork, Views};
use arbora_tasks::{Blob, Error, Result};
use serde::{Deserialize, Serialize};

use super::explain::worst_mistakes;
use super::{LabelledImages, Method};
use crate::{Cluster, Plan};

/// Filters are drawn in the colours of so many images.
const COLOUR_SAMPLE: usize = 16;

/// Trains the method's first head on the `kept` rows, and scores the `held_out` ones.
#[derive(Serialize, Deserialize)]
pub struct Review {
    pub method: Method,
    pub examples: LabelledImages,
    pub kept: Vec<usize>,
    pub held_out: Vec<usize>,
    /// Whether to place all the rows by t-SNE of their features.
    pub with_map: bool,
    pub seed: Seed,
}

#[derive(Serialize, Deserialize)]
pub struct Reviewed {
    pub network: Network,
    pub accuracy: f64,
    pub macro_f1: f64,
    /// The class that each held-out row is given.
    pub predicted: Vec<u32>,
    /// Places in `held_out`, the worst first.
    pub mistakes: Vec<usize>,
    pub views: Blob<Views>,
    pub map: Option<Vec<[f32; 2]>>,
    pub notes: Vec<String>,
}

impl Plan for Review {
    type Report = Reviewed;

    async fn run(self, cluster: &Cluster) -> Result<Reviewed> {
        let Self { method, examples, kept, held_out, with_map, seed } = self;
        let (training, validation) = (examples.select(&kept), examples.select(&held_out));
        let filters = method.filters(cluster, examples.images.size, seed).await?;
        cluster.begin_stage("training the head", 0);
        let fitted = method.fit(cluster, &filters, &training, seed, false).await?.pop();
        let fitted = fitted.ok_or_else(|| Error::input("no head is named"))?;

        cluster.begin_stage("scoring", 0);
        let (network, images) = (fitted.network, &examples.images);
        let some = images.select((0..images.rows()).step_by(images.rows().div_ceil(COLOUR_SAMPLE)));
        let (scores, views) = futures::try_join!(
            fitted.score(cluster, &validation.images),
            cluster.run(ViewNetwork { network, images: some, activated: 0 })
        )?;
        let map = if with_map {
            cluster.begin_stage("mapping the images", 0);
            Some(fitted.map(cluster, images, Depth::Extractor, seed).await?)
        } else {
            None
        };
        let predicted = best_classes(&scores);
        let Quality { accuracy, macro_f1 } = Quality::of(&validation.labels, &predicted);
        let mistakes = worst_mistakes(&scores, &Vec::from_iter(validation.labels.into_iter().map(Some)));
        Ok(Reviewed { network, accuracy, macro_f1, predicted, mistakes, views, map, notes: filters.notes })
    }
}

/// t-SNE alone.
#[derive(Serialize, Deserialize)]
pub struct MapRows(pub Embed);

impl Plan for MapRows {
    type Report = Vec<[f32; 2]>;

    async fn run(self, cluster: &Cluster) -> Result<Self::Report> {
        cluster.run(self.0).await
    }
}
