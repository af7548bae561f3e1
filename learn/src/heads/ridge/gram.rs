//! For fewer rows than features: the dual problem, with the penalty chosen by leaving each row out.

use arbora_kernels::Kernels;
use candle_core::Tensor;
use ndarray::{Array2, Axis};

use super::{Ridge, descend, indicators, mistakes};
use crate::{Result, to_matrix, to_tensor};

/// With fewer rows, the choice of a penalty is mostly luck, and the first does better.
const LEAST_ROWS_TO_CHOOSE: usize = 100;

impl Ridge {
    /// The features must be centred.
    pub fn fit(
        kernels: &Kernels,
        features: &Tensor,
        labels: &[u32],
        classes: usize,
        penalties: &[f32],
    ) -> Result<Self> {
        let (rows, indicators) = (labels.len(), indicators(labels, classes));
        let biases = indicators.sum_axis(Axis(0)) / rows as f32;
        let targets = Vec::from_iter(&indicators - &biases);
        let gram = kernels.zeros((rows, rows))?;
        kernels.add_gram(features, &gram)?;
        let penalties = if rows < LEAST_ROWS_TO_CHOOSE { &penalties[..1] } else { penalties };
        let coefficients = descend(penalties, |penalty| {
            let Some(solution) = kernels.solve_dual_ridge(&gram, &targets, penalty)? else { return Ok(None) };
            let scores =
                &indicators - Array2::from_shape_vec((rows, classes), solution.leave_one_out_residuals)?;
            Ok(Some((
                mistakes(&scores, labels),
                Array2::from_shape_vec((rows, classes), solution.coefficients)?,
            )))
        })?;
        Ok(Self { weights: to_matrix(&to_tensor(kernels, &coefficients.t())?.matmul(features)?)?, biases })
    }
}
