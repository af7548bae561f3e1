//! The last step of k-means||: choosing the starting centroids among a few weighted candidates.

use ndarray::{Array1, Array2, ArrayRef2, Axis};
use rand::RngExt;

use crate::Seed;

/// Greedy k-means++: each centroid is the best of a few draws.
pub fn choose(candidates: &ArrayRef2<f32>, counts: &[u64], clusters: usize, seed: Seed) -> Array2<f32> {
    if candidates.nrows() <= clusters {
        return candidates.to_owned();
    }
    let (mut rng, points) = (seed.rng(), candidates.mapv(f64::from));
    let weights: Array1<f64> = counts.iter().map(|&count| count.max(1) as f64).collect();
    let squares = points.map_axis(Axis(1), |point| point.dot(&point));
    let draws = 2 + (clusters as f64).ln() as usize;

    // Each candidate's weight times its squared distance from the nearest chosen one.
    let mut costs = Array1::from_elem(weights.len(), f64::INFINITY);
    let mut chosen = Vec::new();
    while chosen.len() < clusters {
        let odds = if chosen.is_empty() { &weights } else { &costs };
        let drawn: Vec<_> = (0..draws).map(|_| draw(odds, rng.random())).collect();
        let products = points.select(Axis(0), &drawn).dot(&points.t());
        let outcomes = drawn.into_iter().zip(products.rows()).map(|(candidate, products)| {
            let mut after = (&squares + squares[candidate] - 2.0 * &products) * &weights;
            // Rounding must not give an unchosen candidate no odds, nor a chosen one any.
            after.zip_mut_with(&costs, |after, &before| *after = after.max(f64::MIN_POSITIVE).min(before));
            after[candidate] = 0.0;
            (after.sum(), candidate, after)
        });
        let Some((_, best, after)) = outcomes.min_by(|a, b| a.0.total_cmp(&b.0)) else { break };
        chosen.push(best);
        costs = after;
    }
    candidates.select(Axis(0), &chosen)
}

/// The place at which the running total of `odds` passes the share `uniform` of their sum.
fn draw(odds: &Array1<f64>, uniform: f64) -> usize {
    let mut left = uniform * odds.iter().sum::<f64>();
    let passes = |&odds: &f64| {
        left -= odds;
        left < 0.0
    };
    odds.iter().position(passes).unwrap_or(odds.len() - 1)
}
