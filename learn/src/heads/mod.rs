//! Classifiers on learned features.

mod dual;
mod lbfgs;
mod linear;
mod neighbours;
mod pairwise;
mod pca;
mod ridge;
mod sharded;
#[cfg(test)]
mod tests;

pub use linear::{Linear, LinearSvm};
pub(crate) use neighbours::Neighbours;
pub(crate) use pairwise::PairwiseSvm;
pub use pairwise::SvmKernel;
pub(crate) use pca::{principal_axes, whitening};
pub(crate) use ridge::{Ridge, Scatter, indicators};
pub use sharded::{HingeSums, ShardedSvm};

use crate::{Arrays, Error, Result};

/// Class numbers, which a model keeps as floats like all else.
pub(crate) fn load_classes(
    arrays: &Arrays,
    name: &str,
    count: Option<usize>,
    classes: usize,
) -> Result<Vec<usize>> {
    let numbers: Vec<_> =
        arrays.get::<ndarray::Ix1>(name, &[count])?.iter().map(|&class| class as usize).collect();
    numbers
        .iter()
        .all(|&class| class < classes)
        .then_some(numbers)
        .ok_or_else(|| Error::Malformed(name.to_owned()))
}

/// Turns each row of `logits` into probabilities.
pub(crate) fn softmax(mut logits: ndarray::Array2<f32>) -> ndarray::Array2<f32> {
    for mut row in logits.rows_mut() {
        let largest = row.fold(f32::NEG_INFINITY, |largest, &logit| largest.max(logit));
        row.mapv_inplace(|logit| (logit - largest).exp());
        row /= row.sum();
    }
    logits
}
