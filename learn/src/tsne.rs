//! t-SNE: a map on the plane that keeps each row beside the rows that are like it.

use arbora_kernels::Kernels;
use bhtsne::{Neighbor, tSNE};
use candle_core::Tensor;
use ndarray::{ArrayRef2, Axis};
use rand::RngExt;
use rand::seq::SliceRandom;

use crate::{Error, Result, Seed, to_matrix, to_tensor};

/// More points than this only blot a page.
const MOST_POINTS: usize = 1500;
const PERPLEXITY: usize = 30;
const EPOCHS: usize = 600;
/// Barnes and Hut's bound on the angle under which a cell may stand for its points.
const THETA: f32 = 0.5;

/// Which of so many rows are worth mapping, in rising order: all, or a random choice.
pub fn sample(rows: usize, seed: Seed) -> Vec<usize> {
    let mut chosen: Vec<_> = (0..rows).collect();
    chosen.shuffle(&mut seed.rng());
    chosen.truncate(MOST_POINTS);
    chosen.sort_unstable();
    chosen
}

/// A place for each row, by Euclidean distance. Memory grows with the square of the rows: [`sample`] them.
pub fn embed(kernels: &Kernels, rows: &ArrayRef2<f32>, seed: Seed) -> Result<Vec<[f32; 2]>> {
    let (count, mut rng) = (rows.nrows(), seed.rng());
    let start: Vec<f32> = (0..2 * count).map(|_| rng.random_range(-1e-4..1e-4)).collect();
    let perplexity = PERPLEXITY.min(count.saturating_sub(1) / 3);
    let Some(mean) = rows.mean_axis(Axis(0)).filter(|_| perplexity > 0) else {
        return Ok(start.as_chunks().0.to_vec());
    };
    let neighbours = neighbours(kernels, &to_tensor(kernels, &(rows.to_owned() - &mean))?, 3 * perplexity)?;

    // Given its start and the neighbours, `bhtsne` draws nothing at random. On one thread it also sums in
    // one order, and leaves the other slots' cores alone.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().map_err(candle_core::Error::wrap)?;
    let places = pool.install(|| {
        tSNE::<f32, _>::new(&neighbours)
            .perplexity(perplexity as f32)
            .epochs(EPOCHS)
            .initial_embedding(start)
            .barnes_hut_with_neighbors(THETA, &neighbours)
            .embedding()
    });
    Ok(places.as_chunks().0.to_vec())
}

/// Each centred row's nearest others, the nearest first, in units of the rows' spread.
fn neighbours(kernels: &Kernels, centred: &Tensor, count: usize) -> Result<Vec<Vec<Neighbor<f32>>>> {
    let products = to_matrix(&kernels.compute_inner_products(centred, centred)?)?;
    let variance = products.diag().mean().filter(|variance| variance.is_finite()).ok_or(Error::Overflow)?;
    let nearest = |row: usize| {
        let other = |index: usize| {
            let squared = products[(row, row)] + products[(index, index)] - 2.0 * products[(row, index)];
            Neighbor { index, distance: (squared / variance).max(0.0).sqrt() }
        };
        let mut others: Vec<_> = (0..products.nrows()).filter(|&index| index != row).map(other).collect();
        others.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        others[..count].to_vec()
    };
    Ok((0..products.nrows()).map(nearest).collect())
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;

    #[test]
    fn clusters_stay_apart_and_the_seed_fixes_the_map() -> Result<()> {
        let (kernels, mut rng) = (Kernels::cpu(), Seed(1).rng());
        let rows = Array2::from_shape_fn((90, 20), |(row, column)| {
            1e-3 * (f32::from(column % 3 == row % 3) + rng.random_range(0.0..0.5))
        });
        let places = embed(&kernels, &rows, Seed(2))?;
        for (row, &[x, y]) in places.iter().enumerate() {
            let distance = |other: &usize| (places[*other][0] - x).hypot(places[*other][1] - y);
            let mut others: Vec<_> = (0..90).collect();
            others.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
            assert!(others[..10].iter().all(|other| other % 3 == row % 3));
        }
        assert_eq!(places, embed(&kernels, &rows, Seed(2))?);
        Ok(())
    }

    #[test]
    fn few_or_identical_rows_get_finite_places() -> Result<()> {
        for count in [0, 1, 3, 4, 20] {
            let places = embed(&Kernels::cpu(), &Array2::ones((count, 5)), Seed(1))?;
            assert!(places.len() == count && places.as_flattened().iter().all(|value| value.is_finite()));
        }
        Ok(())
    }
}
