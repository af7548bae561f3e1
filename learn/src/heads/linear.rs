//! A linear SVM with squared hinge loss, each class against the rest, on many features.

use arbora_kernels::Kernels;
use candle_core::Tensor;
use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use super::dual::{self, Example};
use crate::{Arrays, Error, Result, Scaling, to_matrix, to_tensor};

/// Linear functions of features. An SVM has one for each class, or just the second class's where there are two.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Linear {
    /// `[functions, features]`.
    #[serde(with = "crate::bulk")]
    pub weights: Array2<f32>,
    pub biases: Array1<f32>,
}

/// The classes that get a decision function.
pub(super) fn decided_classes(classes: usize) -> std::ops::Range<u32> {
    u32::from(classes == 2)..classes as u32
}

impl Linear {
    /// Turns functions of standardised features into the same functions of raw ones.
    pub(crate) fn absorbing(self, scaling: &Scaling) -> Self {
        let Scaling { centre, scale } = scaling.repeated(self.weights.ncols());
        Self { weights: self.weights * scale, ..self }.after_shift(&-centre)
    }

    /// The functions that give for any features what these give once `shift` is added to each band.
    pub(crate) fn after_shift(mut self, shift: &Array1<f32>) -> Self {
        let shift: Vec<_> =
            shift.iter().cycle().take(self.weights.ncols()).map(|&shift| f64::from(shift)).collect();
        for (bias, weights) in self.biases.iter_mut().zip(self.weights.rows()) {
            *bias += weights.iter().zip(&shift).map(|(&weight, shift)| f64::from(weight) * shift).sum::<f64>()
                as f32;
        }
        self
    }

    pub(super) fn decisions(&self, kernels: &Kernels, features: &Tensor) -> Result<Array2<f32>> {
        if self.biases.len() != self.weights.nrows() {
            return Err(Error::Malformed("biases".to_owned()));
        }
        Ok(to_matrix(&kernels.compute_inner_products(features, &to_tensor(kernels, &self.weights)?)?)?
            + &self.biases)
    }

    pub(crate) fn store(self, name: &str, arrays: &mut Arrays) {
        arrays.put(&format!("{name}.weight"), self.weights);
        arrays.put(&format!("{name}.bias"), self.biases);
    }

    pub(crate) fn load(name: &str, [functions, features]: [usize; 2], arrays: &Arrays) -> Result<Self> {
        let weights = arrays.get(&format!("{name}.weight"), &[Some(functions), Some(features)])?.to_owned();
        Ok(Self { weights, biases: arrays.get(&format!("{name}.bias"), &[Some(functions)])?.to_owned() })
    }
}

/// The problem: minimise `|w|² / 2 + cost · Σ max(0, 1 - y (w · x + b))²` over standardised features.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LinearSvm {
    pub classes: usize,
    pub cost: f64,
    pub scaling: Scaling,
}

impl LinearSvm {
    /// Whether [`Self::fit`] is the way. Its Gram matrix grows with the square of the rows, so larger
    /// problems are left in their shards for a [`super::ShardedSvm`].
    pub fn suits_one_task(rows: usize, features: usize) -> bool {
        rows <= 2048 && rows * features <= 1 << 26
    }

    /// Solves the dual problem. It standardises `features` in place.
    pub fn fit(&self, kernels: &Kernels, features: &Tensor, labels: &[u32]) -> Result<Linear> {
        if features.dim(0)? != labels.len() {
            return Err(Error::Malformed("labels".to_owned()));
        }
        self.scaling.apply_in_place(kernels, features)?;
        let gram = to_matrix(&kernels.compute_inner_products(features, features)?)?;
        let (mut coefficients, mut biases) = (Array2::zeros((0, labels.len())), Vec::new());
        for class in decided_classes(self.classes) {
            let example = |(&label, &square)| Example {
                is_positive: label == class,
                square: f64::from(square),
                limit: f64::INFINITY,
            };
            let examples: Vec<_> = labels.iter().zip(gram.diag()).map(example).collect();
            let solution = dual::solve(&examples, 0.5 / self.cost, |row| gram.row(row).to_owned());
            coefficients.push_row(solution.coefficients.view())?;
            biases.push(solution.bias);
        }
        let weights = to_matrix(&kernels.mix_rows(&to_tensor(kernels, &coefficients)?, features)?)?;
        Ok(Linear { weights, biases: biases.into() }.absorbing(&self.scaling))
    }
}
