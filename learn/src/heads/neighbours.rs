//! k nearest neighbours by Chebyshev distance.

use ndarray::{Array1, Array2, ArrayRef2, ArrayView2};

use super::load_classes;
use crate::{Arrays, Error, Result};

pub struct Neighbours<'a> {
    points: &'a [f32],
    labels: Vec<usize>,
}

impl<'a> Neighbours<'a> {
    pub fn store(points: Array2<f32>, labels: &[u32], arrays: &mut Arrays) {
        arrays.put("knn.points", points.as_standard_layout().into_owned());
        arrays.put("knn.labels", labels.iter().map(|&label| label as f32).collect::<Array1<_>>());
    }

    pub fn load(arrays: &'a Arrays, features: usize, classes: usize) -> Result<Self> {
        let points: ArrayView2<f32> = arrays.get("knn.points", &[None, Some(features)])?;
        let labels = load_classes(arrays, "knn.labels", Some(points.nrows()), classes)?;
        Ok(Self {
            points: points.to_slice().ok_or_else(|| Error::Malformed("knn.points".to_owned()))?,
            labels,
        })
    }

    /// Each class's share of the votes. Nearer neighbours weigh a little more, only enough to settle ties.
    pub fn scores(&self, queries: &ArrayRef2<f32>, neighbours: usize, classes: usize) -> Array2<f32> {
        let mut scores = Array2::zeros((queries.nrows(), classes));
        for (mut votes, query) in scores.rows_mut().into_iter().zip(queries.rows()) {
            for (rank, (_, label)) in (1..).zip(self.nearest(&query.to_vec(), neighbours)) {
                votes[label] += 1.0 + 0.01 * 0.5f32.powi(rank);
            }
            votes /= votes.sum();
        }
        scores
    }

    /// The distances and labels of the nearest points, the nearest first.
    fn nearest(&self, query: &[f32], count: usize) -> Vec<(f32, usize)> {
        const AT_ONCE: usize = 32;
        let mut nearest: Vec<(f32, usize)> = Vec::new();
        for (point, &label) in self.points.chunks_exact(query.len()).zip(&self.labels) {
            let reach = nearest.get(count - 1).map_or(f32::INFINITY, |farthest| farthest.0);
            // Most points are ruled out by their first coordinates. With no early exit among those, they are vectorised.
            let mut pieces = point.chunks(AT_ONCE).zip(query.chunks(AT_ONCE));
            if pieces.all(|(point, query)| gaps(point, query).fold(true, |all, gap| all & (gap < reach))) {
                let distance = gaps(point, query).fold(0.0, f32::max);
                nearest.insert(nearest.partition_point(|other| other.0 <= distance), (distance, label));
                nearest.truncate(count);
            }
        }
        nearest
    }
}

fn gaps(point: &[f32], other: &[f32]) -> impl Iterator<Item = f32> {
    point.iter().zip(other).map(|(a, b)| (a - b).abs())
}
