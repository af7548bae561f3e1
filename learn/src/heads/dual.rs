//! The dual of a two-class SVM, solved by sequential minimal optimisation on rows of the Gram matrix.

use ndarray::Array1;

/// The largest violation of the optimality conditions that is left, in units of the margin.
const TOLERANCE: f64 = 1e-3;

/// One training row.
#[derive(Clone, Copy)]
pub struct Example {
    pub is_positive: bool,
    /// The row's inner product with itself.
    pub square: f64,
    /// The cost of hinge loss on this row. Infinite for squared hinge loss.
    pub limit: f64,
}

/// The decision function is `Σ coefficients[i] · K(row i, x) + bias`.
pub struct Solution {
    pub coefficients: Array1<f32>,
    pub bias: f32,
}

/// `ridge` is added to the Gram matrix's diagonal: `1 / (2 · cost)` there gives squared hinge loss.
pub fn solve(examples: &[Example], ridge: f64, gram_row: impl Fn(usize) -> Array1<f32>) -> Solution {
    let bounds: Vec<_> = (examples.iter())
        .map(|example| if example.is_positive { (0.0, example.limit) } else { (-example.limit, 0.0) })
        .collect();
    let mut coefficients = vec![0.0; examples.len()];
    // Each row's label less its decision value, bias aside.
    let mut residuals: Vec<f64> =
        examples.iter().map(|example| if example.is_positive { 1.0 } else { -1.0 }).collect();
    let mut bias = 0.0;

    // The cap only ends the rare problem that rounding keeps from settling.
    for _ in 0..(100 * examples.len()).max(1_000_000) {
        let can_fall = (0..examples.len()).filter(|&row| coefficients[row] > bounds[row].0);
        let can_rise = (0..examples.len()).filter(|&row| coefficients[row] < bounds[row].1);
        let rising = can_rise.max_by(|&a, &b| residuals[a].total_cmp(&residuals[b]));
        let lowest = can_fall.clone().map(|row| residuals[row]).reduce(f64::min);
        let (Some(rising), Some(lowest)) = (rising, lowest) else {
            // With one class only, its label is the whole answer.
            bias = residuals.first().copied().unwrap_or(0.0);
            break;
        };
        bias = f64::midpoint(residuals[rising], lowest);
        if residuals[rising] - lowest < TOLERANCE {
            break;
        }

        // The partner is the row with which the objective would gain most.
        let rising_row = gram_row(rising);
        let moves = can_fall.filter(|&row| residuals[row] < residuals[rising]).map(|row| {
            let distance = examples[rising].square + examples[row].square - 2.0 * f64::from(rising_row[row]);
            let gap = residuals[rising] - residuals[row];
            let step = gap / (distance + 2.0 * ridge).max(1e-12);
            (row, step, step * gap)
        });
        let Some((falling, step, _)) = moves.max_by(|a, b| a.2.total_cmp(&b.2)) else { break };
        let step =
            step.min(bounds[rising].1 - coefficients[rising]).min(coefficients[falling] - bounds[falling].0);

        coefficients[rising] += step;
        coefficients[falling] -= step;
        for ((residual, &up), down) in residuals.iter_mut().zip(&rising_row).zip(gram_row(falling)) {
            *residual -= step * (f64::from(up) - f64::from(down));
        }
        residuals[rising] -= step * ridge;
        residuals[falling] += step * ridge;
    }
    Solution { coefficients: coefficients.into_iter().map(|value| value as f32).collect(), bias: bias as f32 }
}
