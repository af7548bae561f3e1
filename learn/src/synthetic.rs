//! Seeded data for tests.

use ndarray::{Array, Array2, Array3, Dimension, ShapeBuilder};
use rand::RngExt;

use crate::Seed;

/// Values in (-1, 1).
pub fn uniform<D: Dimension>(shape: impl ShapeBuilder<Dim = D>, seed: u64) -> Array<f32, D> {
    let mut rng = Seed(seed).rng();
    Array::from_shape_simple_fn(shape, || rng.random_range(-1.0..1.0))
}

/// Points scattered by `spread` around a centre for each class. Row `r` is of class `r % classes`.
pub fn blobs(rows: usize, columns: usize, classes: usize, spread: f32, seed: u64) -> (Array2<f32>, Vec<u32>) {
    let (centres, mut points) = (uniform((classes, columns), 0), uniform((rows, columns), seed + 1) * spread);
    points.indexed_iter_mut().for_each(|((row, column), value)| *value += centres[(row % classes, column)]);
    (points, (0..rows).map(|row| (row % classes) as u32).collect())
}

/// Noisy waves of any phase, whose period tells their class. Row `r` is of class `r % 3`.
pub fn waves(rows: usize, channels: usize, length: usize, seed: u64) -> (Array3<f32>, Vec<u32>) {
    let (phases, mut series) = (uniform(rows, seed) * 9.0, uniform((rows, channels, length), seed + 1) * 0.3);
    for ((row, _, at), value) in series.indexed_iter_mut() {
        *value += (phases[row] + 0.3 * (at * (1 + row % 3)) as f32).sin();
    }
    (series, (0..rows).map(|row| (row % 3) as u32).collect())
}

pub fn largest_gap<D: Dimension>(a: &ndarray::ArrayRef<f32, D>, b: &ndarray::ArrayRef<f32, D>) -> f32 {
    assert_eq!(a.shape(), b.shape());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap_or(0.0)
}
