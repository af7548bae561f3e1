use ndarray::{Axis, s};

use super::*;
use crate::synthetic::{blobs, largest_gap};

fn centred(rows: usize, columns: usize, spread: f32) -> (Array2<f32>, Vec<u32>) {
    let (points, labels) = blobs(rows, columns, 3, spread, 1);
    (&points - &points.mean_axis(Axis(0)).unwrap(), labels)
}

#[test]
fn both_solvers_reach_the_minimum() -> Result<()> {
    let (kernels, (points, labels), penalty) = (Kernels::cpu(), centred(70, 20, 2.0), 0.5);
    let rows = |range: std::ops::Range<usize>| to_tensor(&kernels, &points.slice(s![range, ..]));
    let dual = Ridge::fit(&kernels, &rows(0..70)?, &labels, 4, &[penalty])?;
    let residuals = dual.scores(&kernels, &rows(0..70)?)? - indicators(&labels, 4);
    let gradient = residuals.t().dot(&points) + &dual.weights * (penalty * points.pow2().sum() / 70.0);
    assert!(gradient.iter().chain(&residuals.sum_axis(Axis(0))).all(|slope| slope.abs() < 1e-3));

    let mut scatter = Scatter::new(&kernels, 20, 4)?;
    scatter.add(&rows(0..31)?, &labels[..31])?;
    scatter.add(&rows(31..50)?, &labels[31..50])?;
    let primal = scatter.fit(&rows(50..70)?, &labels[50..], &[penalty])?;
    assert!(largest_gap(&primal.weights, &dual.weights) < 1e-4);
    assert!(largest_gap(&primal.biases, &dual.biases) < 1e-4);
    Ok(())
}

#[test]
fn a_penalty_that_would_fit_the_noise_is_passed_over() -> Result<()> {
    // With as many rows as features, an exact fit is at its worst.
    let (kernels, (points, labels)) = (Kernels::cpu(), centred(120, 120, 3.0));
    let features = to_tensor(&kernels, &points)?;
    let weights =
        |penalties: &[f32]| Ridge::fit(&kernels, &features, &labels, 3, penalties).map(|ridge| ridge.weights);
    assert_eq!(weights(&[1e-3, 1.0, 1e4])?, weights(&[1.0])?);
    Ok(())
}
