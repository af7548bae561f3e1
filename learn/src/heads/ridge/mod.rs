//! Ridge regression onto each class's indicator. A penalty is in units of a row's mean squared length.

mod gram;
mod scatter;
#[cfg(test)]
mod tests;

use arbora_kernels::Kernels;
use candle_core::Tensor;
use ndarray::{Array1, Array2, ArrayRef2, ArrayView1};

pub use scatter::Scatter;

use crate::{Arrays, Error, Result, to_matrix, to_tensor};

pub struct Ridge {
    /// `[classes, features]`.
    weights: Array2<f32>,
    biases: Array1<f32>,
}

impl Ridge {
    /// A row's scores add up to 1.
    pub fn scores(&self, kernels: &Kernels, features: &Tensor) -> Result<Array2<f32>> {
        Ok(to_matrix(&kernels.compute_inner_products(features, &to_tensor(kernels, &self.weights)?)?)?
            + &self.biases)
    }

    pub fn store(self, arrays: &mut Arrays) {
        arrays.put("ridge.weight", self.weights);
        arrays.put("ridge.bias", self.biases);
    }

    pub fn load(arrays: &Arrays, features: usize, classes: usize) -> Result<Self> {
        let weights = arrays.get("ridge.weight", &[Some(classes), Some(features)])?.to_owned();
        Ok(Self { weights, biases: arrays.get("ridge.bias", &[Some(classes)])?.to_owned() })
    }
}

/// `[rows, classes]`.
pub fn indicators(labels: &[u32], classes: usize) -> Array2<f32> {
    Array2::from_shape_fn((labels.len(), classes), |(row, class)| f32::from(labels[row] as usize == class))
}

/// A count of mistakes, in which a close call is part of one. It is steadier than the count itself, and
/// follows it better than squared error does.
fn mistakes(scores: &ArrayRef2<f32>, labels: &[u32]) -> f32 {
    const CLOSE: f32 = 0.1;
    let mistake = |(scores, &label): (ArrayView1<f32>, &u32)| {
        let others = scores.iter().zip(0..).filter(|&(_, class)| class != label);
        let lead = scores[label as usize] - others.fold(f32::MIN, |best, (&score, _)| best.max(score));
        (1.0 + (lead / CLOSE).exp()).recip()
    };
    scores.rows().into_iter().zip(labels).map(mistake).sum()
}

/// Goes through the penalties while their [`mistakes`] get fewer, and returns what came with the fewest. One
/// that is too small for single precision gives no outcome.
fn descend<T>(penalties: &[f32], mut attempt: impl FnMut(f32) -> Result<Option<(f32, T)>>) -> Result<T> {
    let mut best: Option<(f32, T)> = None;
    for &penalty in penalties {
        let Some(outcome) = attempt(penalty)? else { continue };
        if best.as_ref().is_some_and(|best| best.0 <= outcome.0) {
            break;
        }
        best = Some(outcome);
    }
    best.map(|(_, chosen)| chosen).ok_or(Error::Overflow)
}
