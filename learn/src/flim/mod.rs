//! FLIM, after de Souza and Falcão: a network whose filters are the centroids of marked patches, and the
//! networks that their paper compares it with.
//!
//! For each layer in turn: take the [patches](Extractor::patches) around marked pixels, standardise them by
//! their [`marker_statistics`], cluster each label's or each stroke's, and make [`filters_from_centroids`].
//! A [`Learner`] does whatever needs backpropagation. However it was trained, a model is a list of
//! [`Layer`]s and a [`FittedHead`], which a [`Classifier`] runs.

mod architecture;
mod augmentation;
mod built_in;
mod classifier;
mod dataset;
mod dialects;
mod extractor;
mod layer;
mod layer_recipe;
mod learner;
mod loader;
mod patches;
mod pixels;
mod pretrained;
mod recipe;
mod strokes;
#[cfg(test)]
mod tests;
mod views;
mod whitening;

pub use augmentation::Augmentation;
pub use built_in::{Base, Origin};
pub use classifier::{Classifier, FittedHead, load, store};
pub use dataset::{ImageDataset, in_parts};
pub use extractor::Extractor;
pub use layer::{Layer, filters_from_centroids};
pub use layer_recipe::{Clustering, LayerRecipe, Reduction};
pub use learner::{Fitted, Learner};
pub use pixels::Pixels;
pub use recipe::{Conv, Mlp, Recipe, Svm};
pub use strokes::reduce_candidates;
pub use views::{Depth, MOST_FILTERS_SHOWN};

pub use crate::network::layers::Pooling;
use crate::{Moments, Scaling};

/// How a layer standardises each band of its input, from the moments of all marked patches.
pub fn marker_statistics(patches: &Moments, layer: LayerRecipe) -> Scaling {
    patches.standardising(layer.epsilon)
}

/// The batch normalisation after the last layer, from the moments of the training images' features.
pub fn feature_statistics(features: &Moments) -> Scaling {
    features.standardising(1e-5)
}
