//! Training networks on images by backpropagation, and using what any image model has learned.

use std::sync::Arc;

use arbora_learn::flim::{self, Classifier, Fitted, FittedHead, Layer, Learner, Recipe};
use arbora_learn::{Arrays, Epoch, Head, Seed};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::codec::digest;
use crate::features::Features;
use crate::images::Images;
use crate::source::Source;
use crate::{Blob, Result, Site, Task};

/// A trained model of images.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Network {
    pub layers: Blob<Vec<Layer>>,
    pub head: Blob<FittedHead>,
}

impl Network {
    pub(crate) fn classifier(self, site: &Site) -> Result<Arc<Classifier>> {
        site.cached(digest(&self)?, || {
            let classifier = Classifier::new(site.kernels, &self.layers.read(site)?, &self.head.read(site)?)?;
            let bytes = classifier.values() * size_of::<f32>();
            Ok((classifier, bytes))
        })
    }
}

/// Trains the `mlp` or the `conv` head, and the layers too if the recipe says so.
#[derive(Serialize, Deserialize)]
pub struct FitNetwork {
    pub recipe: Recipe,
    pub head: Head,
    /// The training images, and the layers from markers, if the recipe has any.
    pub features: Features,
    pub weights: Option<Source>,
    pub labels: Vec<u32>,
    pub classes: usize,
    pub seed: Seed,
}

impl Task for FitNetwork {
    type Output = (Network, Vec<Epoch>);
    const STORED: bool = true;

    fn slots(&self) -> usize {
        16
    }

    fn run(mut self, site: &Site) -> Result<Self::Output> {
        // Every epoch of the MLP meets the same features.
        self.features.shared |= self.head == Head::Mlp;
        let (layers, shelf) = (self.features.layers.keep(site)?, self.features.shelf(site));
        let learner = Learner {
            kernels: site.kernels,
            recipe: &self.recipe,
            dataset: &shelf,
            labels: &self.labels,
            classes: self.classes,
            seed: self.seed,
            is_cancelled: &|| site.context.is_cancelled(),
        };
        let (layers, Fitted { head, curve }) = match self.head {
            _ if self.recipe.base.trains_filters() => {
                let read = |file: &Source| Ok::<_, crate::Error>(file.open(site)?.read(0..file.bytes())?);
                let weights = self.weights.as_ref().map(read).transpose()?.unwrap_or_default();
                let (layers, fitted) = learner.fit_whole(&layers, &weights)?;
                (Blob::write(site, &layers)?, fitted)
            }
            Head::Conv => (self.features.layers, learner.fit_whitened_conv(&layers)?),
            _ => (self.features.layers, learner.fit_mlp(&layers)?),
        };
        Ok((Network { layers, head: Blob::write(site, &head)? }, curve))
    }
}

/// Gives each image a score for each class.
#[derive(Serialize, Deserialize)]
pub struct ScoreImages {
    pub network: Network,
    pub images: Images,
    /// As in [`Features::shared`].
    pub shared: bool,
}

impl Task for ScoreImages {
    type Output = Array2<f32>;
    const BRIEF: bool = true;

    fn run(self, site: &Site) -> Result<Self::Output> {
        let (classifier, [height, width, _]) = (self.network.classifier(site)?, self.images.size);
        let features = Features { images: self.images, layers: self.network.layers, shared: self.shared };
        Ok(classifier.classify(&features.compute(site, &classifier.extractor)?, [height, width])?.1)
    }
}

/// Joins a network's parts as a model file keeps them. They may be too large for the coordinator to hold.
#[derive(Serialize, Deserialize)]
pub struct Assemble(pub Network);

impl Task for Assemble {
    type Output = Blob<Arrays>;

    fn run(self, site: &Site) -> Result<Self::Output> {
        Blob::write(site, &flim::store(self.0.layers.read(site)?, self.0.head.read(site)?))
    }
}
