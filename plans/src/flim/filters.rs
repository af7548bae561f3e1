//! Filters from markers: for each layer, gather marker statistics, cluster the patches, and make filters.

use std::collections::BTreeMap;
use std::sync::Arc;

use arbora_learn::flim::{Clustering, Layer, LayerRecipe, Origin, filters_from_centroids, marker_statistics};
use arbora_learn::kmeans::{KMeans, Stop};
use arbora_learn::{Scaling, Seed};
use arbora_tasks::codec::digest;
use arbora_tasks::markers::{ClusterStrokes, MarkedImage, Marks, ReduceCandidates};
use arbora_tasks::points::Points;
use arbora_tasks::{Blob, Error, Result, Values};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::Method;
use crate::cluster::all;
use crate::kmeans::{moments, run_kmeans};
use crate::{Cluster, shard_rows};

#[derive(Clone, Serialize, Deserialize)]
pub struct Filters {
    /// Empty unless the recipe's filters come from markers.
    pub layers: Blob<Vec<Layer>>,
    /// Where the recipe had to give way to the markers.
    pub notes: Vec<String>,
}

impl Method {
    /// [`Self::filters`], learned once for all folds and models of the job that would learn the same.
    pub async fn shared_filters(&self, cluster: &Cluster, size: [usize; 3], seed: Seed) -> Result<Filters> {
        let key = digest(&(&self.markers, &self.recipe.layers, self.shard_rows, size, seed))?;
        cluster.shared(key, |cluster| async move { self.filters(&cluster, size, seed).await }).await
    }

    /// For images of this height, width and bands. Each layer is a stored step and has stages of its own.
    pub async fn filters(
        &self,
        cluster: &Cluster,
        [height, width, bands]: [usize; 3],
        seed: Seed,
    ) -> Result<Filters> {
        self.recipe.cells(height, width)?;
        let (mut layers, mut notes) = (Vec::new(), Vec::new());
        let from_markers =
            if self.recipe.base.origin() == Origin::Markers { &self.recipe.layers[..] } else { &[] };
        for &recipe in from_markers {
            let number = layers.len() + 1;
            let next = NextLayer {
                cluster,
                method: self,
                number,
                recipe,
                earlier: Blob::upload(cluster.blobs(), &layers).await?,
                image_bands: bands,
                bands: layers.last().map_or(bands, Layer::filter_count),
                seed: seed.numbered(number),
            };
            let (layer, own_notes) = cluster.stored(&format!("layer {number}"), next.learn()).await?;
            layers.push(layer);
            notes.extend(own_notes);
        }
        Ok(Filters { layers: Blob::upload(cluster.blobs(), &layers).await?, notes })
    }
}

struct NextLayer<'a> {
    cluster: &'a Cluster,
    method: &'a Method,
    number: usize,
    recipe: LayerRecipe,
    earlier: Blob<Vec<Layer>>,
    image_bands: usize,
    /// Of this layer's input.
    bands: usize,
    seed: Seed,
}

impl NextLayer<'_> {
    async fn learn(self) -> Result<(Layer, Vec<String>)> {
        let Self { cluster, number, recipe, .. } = self;
        let shards = self.patches_by_label();
        let all_shards: Vec<_> = shards.values().flatten().cloned().collect();
        if all_shards.is_empty() {
            return Err(Error::input("the markers mark no pixels").with_hint("draw on at least one image"));
        }
        let moments = moments(cluster, &format!("layer {number}: patches"), all_shards, self.bands).await?;
        let (statistics, mut notes) = (Arc::new(marker_statistics(&moments, recipe)), Vec::new());

        let centroids = match (recipe.clustering, recipe.candidates) {
            (Clustering::Label, None) => self.cluster_labels(&shards, &statistics, &mut notes).await?,
            (Clustering::Label, Some(_)) => {
                let mut candidates = Vec::new();
                for centroids in self.cluster_labels(&shards, &statistics, &mut Vec::new()).await? {
                    candidates.push(Values::upload(cluster.blobs(), centroids).await?);
                }
                vec![self.reduce(candidates, &mut notes).await?]
            }
            (Clustering::Stroke, _) => {
                vec![self.reduce(self.cluster_strokes(&statistics).await?, &mut notes).await?]
            }
        };
        Ok((filters_from_centroids(number, recipe, Arc::unwrap_or_clone(statistics), &centroids)?, notes))
    }

    fn columns(&self) -> usize {
        self.recipe.kernel * self.recipe.kernel * self.bands
    }

    fn patches_by_label(&self) -> BTreeMap<i32, Vec<Points>> {
        let mut by_label = BTreeMap::<_, Vec<_>>::new();
        for &MarkedImage { image, ref labels } in &self.method.markers {
            for &(label, pixels, count) in labels {
                by_label.entry(label).or_default().push(Marks { image, pixels, range: 0..count });
            }
        }
        let patches = |marks| Points::Patches {
            marks,
            image_bands: self.image_bands,
            layers: self.earlier,
            next: self.recipe,
        };
        let rows = shard_rows(self.method.shard_rows, self.columns());
        by_label
            .into_iter()
            .map(|(label, marks)| (label, cut(marks, rows).into_iter().map(patches).collect()))
            .collect()
    }

    async fn cluster_labels(
        &self,
        shards: &BTreeMap<i32, Vec<Points>>,
        statistics: &Arc<Scaling>,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Array2<f32>>> {
        let (cluster, number) = (self.cluster, self.number);
        let counts = self.recipe.filters_per_label(number, shards.len())?;
        cluster.begin_stage(&format!("layer {number}: filters"), shards.len());
        let mut clusterings = Vec::new();
        for (place, (shards, &count)) in shards.values().zip(&counts).enumerate() {
            let kmeans =
                KMeans::seeded(count, self.columns(), self.seed.numbered(place), Stop::when_settled(1.0));
            clusterings.push(cluster.step(run_kmeans(cluster, kmeans, shards, statistics, |_| ())));
        }
        let centroids: Vec<_> =
            all(clusterings).await?.iter().map(|kmeans| kmeans.centroids().clone()).collect();
        for ((label, found), wanted) in shards.keys().zip(centroids.iter().map(Array2::nrows)).zip(counts) {
            if found < wanted {
                notes.push(format!(
                    "layer {number}: marker label {label} gets {found} of its {wanted} filters, one for each distinct patch"
                ));
            }
        }
        Ok(centroids)
    }

    async fn cluster_strokes(&self, statistics: &Arc<Scaling>) -> Result<Vec<Values>> {
        let markers = &self.method.markers;
        let task = |place: usize| ClusterStrokes {
            marked: markers[place].clone(),
            image_bands: self.image_bands,
            layers: self.earlier,
            next: self.recipe,
            statistics: statistics.clone(),
            seed: self.seed.numbered(place),
        };
        self.cluster.run_numbered(&format!("layer {}: filters", self.number), markers.len(), task).await
    }

    async fn reduce(&self, candidates: Vec<Values>, notes: &mut Vec<String>) -> Result<Array2<f32>> {
        let task = ReduceCandidates { candidates, layer: self.recipe, seed: self.seed.named("reduction") };
        let centroids = self.cluster.run(task).await?;
        let (number, found, wanted) = (self.number, centroids.nrows(), self.recipe.filters);
        if found < wanted {
            notes.push(format!(
                "layer {number} gets {found} of its {wanted} filters, since the markers offer no more"
            ));
        }
        Ok(centroids)
    }
}

/// Cuts one label's marks, on any number of images, into shards of `rows` pixels.
fn cut(marks: Vec<Marks>, rows: usize) -> Vec<Vec<Marks>> {
    let (mut shards, mut shard, mut room) = (Vec::new(), Vec::new(), rows);
    for mut rest in marks {
        while !rest.range.is_empty() {
            let taken = rest.range.start..rest.range.start + room.min(rest.range.len());
            (rest.range.start, room) = (taken.end, room - taken.len());
            shard.push(Marks { range: taken, ..rest });
            if room == 0 {
                shards.push(std::mem::take(&mut shard));
                room = rows;
            }
        }
    }
    shards.extend((!shard.is_empty()).then_some(shard));
    shards
}
