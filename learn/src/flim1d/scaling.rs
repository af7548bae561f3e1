//! The weight that each feature has before ridge regression.

use arbora_kernels::{FILTER_MULTIPLE, Kernels};
use candle_core::Tensor;
use ndarray::{Array1, Axis};

use crate::heads::indicators;
use crate::{Result, Scaling, to_matrix, to_tensor};

/// A feature that hardly varies is not blown up to match the others of its kind.
const DAMPING: f64 = 0.3;
/// Added to both shares of a feature's variance, so that no feature is silenced or drowns the rest.
const DOUBT: f64 = 0.1;

/// Standardises, and then weights by the ratio of the variance between classes to that within them, raised to
/// `emphasis`. So one recipe can lean on fine detail for one data set, and on position for another.
pub fn of_features(
    kernels: &Kernels,
    features: &Tensor,
    labels: &[u32],
    classes: usize,
    emphasis: f64,
) -> Result<Scaling> {
    let ((means, squares), members) =
        (kernels.compute_column_moments(features)?, indicators(labels, classes));
    let sums = to_matrix(&kernels.mix_rows(&to_tensor(kernels, &members.t())?, features)?)?;
    let mut between = Array1::<f64>::zeros(means.len());
    for (sums, size) in sums.rows().into_iter().zip(members.sum_axis(Axis(0)).mapv(f64::from)) {
        for ((between, &sum), mean) in between.iter_mut().zip(sums).zip(&means) {
            *between += (f64::from(sum) - size * mean).powi(2) / size.max(1.0);
        }
    }
    let weights = between.iter().zip(&squares).map(|(between, squares)| {
        let share = (between / squares.max(1e-12)).min(1.0);
        ((share + DOUBT) / (1.0 - share + DOUBT)).powf(emphasis)
    });

    let deviations: Vec<_> = squares.iter().map(|square| (square / labels.len() as f64).sqrt()).collect();
    let scales = deviations.chunks(FILTER_MULTIPLE).flat_map(|kind| {
        let usual = kind.iter().sum::<f64>() / kind.len() as f64;
        kind.iter().map(move |own| if usual > 1e-7 { (own + DAMPING * usual).recip() } else { 0.0 })
    });
    Ok(Scaling {
        centre: means.iter().map(|&mean| mean as f32).collect(),
        scale: scales.zip(weights).map(|(scale, weight)| (scale * weight) as f32).collect(),
    })
}
