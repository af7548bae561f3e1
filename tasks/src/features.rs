//! The features of images, and the linear SVM on them.

use std::sync::Arc;

use arbora_learn::flim::{Extractor, FittedHead, ImageDataset, Layer, feature_statistics, in_parts};
use arbora_learn::heads::{HingeSums, Linear, LinearSvm};
use arbora_learn::{Moments, Tensor};
use arbora_store::Digest;
use serde::{Deserialize, Serialize};

use crate::codec::digest;
use crate::images::{Images, Shelf};
use crate::{Blob, Result, Site, Task};

/// Says how to make the features of some images.
#[derive(Clone, Serialize, Deserialize)]
pub struct Features {
    pub images: Images,
    pub layers: Blob<Vec<Layer>>,
    /// Whether other tasks will want the features of some of these images, as folds do.
    pub shared: bool,
}

impl Features {
    pub(crate) fn shelf<'a>(&'a self, site: &'a Site) -> Shelf<'a> {
        self.images.open(site, self.shared.then_some(self.layers))
    }

    /// A row for each image.
    pub(crate) fn compute(&self, site: &Site, extractor: &Extractor) -> Result<Tensor> {
        let (shelf, rows) = (self.shelf(site), Vec::from_iter(0..self.images.rows()));
        Ok(in_parts(site.kernels, &rows, |rows| shelf.features(extractor, rows))?)
    }

    fn extractor(&self, site: &Site) -> Result<Extractor> {
        Ok(Extractor::new(site.kernels, &self.layers.keep(site)?)?)
    }

    fn keep(&self, site: &Site) -> Result<Arc<Tensor>> {
        site.cached_tensor(digest(self)?, || self.compute(site, &self.extractor(site)?))
    }

    fn moments(&self, site: &Site, features: &Tensor) -> Result<Moments> {
        let bands = self.layers.keep(site)?.last().map_or(self.images.size[2], Layer::filter_count);
        Ok(Moments::of(site.kernels, features, bands)?)
    }
}

/// The SVM on few enough images for one task.
#[derive(Serialize, Deserialize)]
pub struct FitLinearSvm {
    pub features: Features,
    pub labels: Vec<u32>,
    pub classes: usize,
    pub cost: f64,
}

impl Task for FitLinearSvm {
    type Output = Blob<FittedHead>;
    const STORED: bool = true;

    fn slots(&self) -> usize {
        self.labels.len().div_ceil(16)
    }

    fn run(self, site: &Site) -> Result<Self::Output> {
        let features = self.features.compute(site, &self.features.extractor(site)?)?;
        let scaling = feature_statistics(&self.features.moments(site, &features)?);
        let problem = LinearSvm { classes: self.classes, cost: self.cost, scaling };
        Blob::write(site, &FittedHead::Svm(problem.fit(site.kernels, &features, &self.labels)?))
    }
}

/// Leaves features on the worker, for [`HingeStep`].
#[derive(Serialize, Deserialize)]
pub struct FeatureMoments(pub Features);

impl Task for FeatureMoments {
    /// With the number of features in a row.
    type Output = (Moments, usize);

    fn shard(&self) -> Result<Option<Digest>> {
        digest(&self.0).map(Some)
    }

    fn run(self, site: &Site) -> Result<Self::Output> {
        let features = self.0.keep(site)?;
        Ok((self.0.moments(site, &features)?, features.dim(1)?))
    }
}

/// One shard's part in one step of the sharded SVM.
#[derive(Serialize, Deserialize)]
pub struct HingeStep {
    pub features: Features,
    pub labels: Vec<u32>,
    pub classes: usize,
    pub linear: Arc<Linear>,
}

impl Task for HingeStep {
    type Output = HingeSums;
    const BRIEF: bool = true;

    fn shard(&self) -> Result<Option<Digest>> {
        digest(&self.features).map(Some)
    }

    fn run(self, site: &Site) -> Result<HingeSums> {
        Ok(HingeSums::of(
            site.kernels,
            &self.linear,
            &*self.features.keep(site)?,
            &self.labels,
            self.classes,
        )?)
    }
}
