//! Centroids that lie close together, far from the origin, differ by less than the rounding of their scores.

/// Below this fraction of its squared length, a centroid's squared distance from another is too small for scores.
const MIN_SEPARATION: f32 = 1e-4;

/// Equal centroids do not count: the first of them is always chosen.
pub fn are_crowded(centroids: &[f32], len: usize) -> bool {
    centroids.chunks_exact(len).enumerate().any(|(number, centroid)| {
        let least = MIN_SEPARATION * centroid.iter().map(|value| value * value).sum::<f32>();
        centroids.chunks_exact(len).take(number).any(|other| {
            // Most pairs are told apart by their first values.
            let mut squares = centroid.iter().zip(other).map(|(a, b)| (a - b) * (a - b));
            squares
                .try_fold(0.0, |sum, square| Some(sum + square).filter(|&sum| sum < least))
                .is_some_and(|sum| sum > 0.0)
        })
    })
}
