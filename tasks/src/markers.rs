//! Marked images, and the filters that their strokes offer.

use std::ops::Range;
use std::sync::Arc;

use arbora_learn::flim::{Extractor, Layer, LayerRecipe, reduce_candidates};
use arbora_learn::{Scaling, Seed, to_matrix, to_tensor};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::images::ImageFile;
use crate::{Blob, Result, Site, Task, Values};

/// Each as `[y, x]`.
pub type Pixels = Blob<Vec<[usize; 2]>>;

#[derive(Clone, Serialize, Deserialize)]
pub struct MarkedImage {
    pub image: Blob<ImageFile>,
    /// Each marker label, with its pixels and their number.
    pub labels: Vec<(i32, Pixels, usize)>,
}

/// Some of the pixels that one label marks on one image.
#[derive(Clone, Serialize, Deserialize)]
pub struct Marks {
    pub image: Blob<ImageFile>,
    pub pixels: Pixels,
    pub range: Range<usize>,
}

/// Clusters the patches of each stroke on one image.
#[derive(Serialize, Deserialize)]
pub struct ClusterStrokes {
    pub marked: MarkedImage,
    pub image_bands: usize,
    /// The layers learned so far, and the one that these strokes are for.
    pub layers: Blob<Vec<Layer>>,
    pub next: LayerRecipe,
    pub statistics: Arc<Scaling>,
    pub seed: Seed,
}

impl Task for ClusterStrokes {
    type Output = Values;

    fn run(self, site: &Site) -> Result<Values> {
        let picture = self.marked.image.read(site)?.decode(self.image_bands)?;
        let labels =
            self.marked.labels.iter().map(|(_, pixels, _)| pixels.read(site)).collect::<Result<Vec<_>>>()?;
        let extractor = Extractor::new(site.kernels, &self.layers.keep(site)?)?;
        let candidates =
            extractor.stroke_candidates(&picture, &labels, self.next, &self.statistics, self.seed)?;
        Values::write(site, &to_tensor(site.kernels, &candidates)?)
    }
}

/// Brings a layer's candidates down to its width.
#[derive(Serialize, Deserialize)]
pub struct ReduceCandidates {
    pub candidates: Vec<Values>,
    pub layer: LayerRecipe,
    pub seed: Seed,
}

impl Task for ReduceCandidates {
    type Output = Array2<f32>;

    fn run(self, site: &Site) -> Result<Array2<f32>> {
        let candidates = to_matrix(&Values::read_stacked(&self.candidates, site)?)?;
        Ok(reduce_candidates(site.kernels, candidates, self.layer.filters, self.layer.reduction, self.seed)?)
    }
}
