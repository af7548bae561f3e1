//! Learning one bank: its filters are the centroids of whitened patches.

use arbora_kernels::Kernels;
use ndarray::{Array2, Array3, ArrayRef2, Axis, s};
use rand::RngExt;

use super::Recipe;
use super::layout::Layout;
use super::signals::Signals;
use crate::heads::whitening;
use crate::kmeans::{KMeans, Stop};
use crate::{Result, Seed, to_tensor};

/// Whitening treats no direction as having less than this share of the largest variance.
const VARIANCE_FLOOR: f64 = 0.01;
/// Thresholds are quantiles of the responses to this many patches.
const THRESHOLD_PATCHES: usize = 64;

/// The filters, `[channels, kernel, filters]`, and their thresholds, `[2, filters]`.
pub fn learn(
    kernels: &Kernels,
    recipe: &Recipe,
    layout: &Layout,
    signals: &Signals,
    seed: Seed,
) -> Result<(Array3<f32>, Array2<f32>)> {
    let channels = signals.values.dim().1;
    let mut patches = random_patches(signals, layout, recipe.patches, seed.named("patches"));
    remove_level(&mut patches, layout);
    // Smooth series would otherwise give little but ramps.
    let whitening = whitening(&patches, VARIANCE_FLOOR)?;
    let centroids = centroids(kernels, &unit_rows(patches.dot(&whitening)), layout.filters, recipe.rounds)?;
    let mut filters = unit_rows(centroids).dot(&whitening).as_standard_layout().into_owned();
    remove_level(&mut filters, layout);

    let responses = filters.dot(&patches.slice(s![..THRESHOLD_PATCHES.min(recipe.patches), ..]).t());
    let filters = filters.t().to_shape((channels, layout.kernel, layout.filters))?.into_owned();
    Ok((filters, thresholds(&responses, seed.named("thresholds"))))
}

fn random_patches(signals: &Signals, layout: &Layout, count: usize, seed: Seed) -> Array2<f32> {
    let mut rng = seed.rng();
    let place = |_| {
        let row = rng.random_range(0..signals.lengths.len() as u32) as usize;
        (row, rng.random_range(0..signals.lengths[row] as u32) as usize)
    };
    signals.patches(layout, &(0..count).map(place).collect::<Vec<_>>())
}

fn remove_level(rows: &mut Array2<f32>, layout: &Layout) {
    let values = rows.as_slice_mut().filter(|_| !layout.sees_level).unwrap_or_default();
    for taps in values.chunks_exact_mut(layout.kernel) {
        let mean = taps.iter().sum::<f32>() / layout.kernel as f32;
        taps.iter_mut().for_each(|tap| *tap -= mean);
    }
}

fn unit_rows(mut rows: Array2<f32>) -> Array2<f32> {
    for mut row in rows.rows_mut() {
        let factor = row.dot(&row).sqrt().max(f32::MIN_POSITIVE).recip();
        row.map_inplace(|value| *value *= factor);
    }
    rows
}

/// The points are in random order, so the first few are a fair start.
fn centroids(
    kernels: &Kernels,
    points: &ArrayRef2<f32>,
    clusters: usize,
    rounds: usize,
) -> Result<Array2<f32>> {
    let start = points.slice_axis(Axis(0), (..clusters).into()).to_owned();
    KMeans::starting_from(start, Stop { rounds, movement: 0.0 }).fit(kernels, to_tensor(kernels, points)?)
}

/// For each filter, a random quantile of its responses and the one half a turn from it.
fn thresholds(responses: &ArrayRef2<f32>, seed: Seed) -> Array2<f32> {
    let (mut rng, (filters, count)) = (seed.rng(), responses.dim());
    let mut thresholds = Array2::zeros((2, filters));
    for (mut pair, responses) in thresholds.columns_mut().into_iter().zip(responses.rows()) {
        let (mut responses, rank) = (responses.to_vec(), rng.random_range(0..count as u32) as usize);
        for (threshold, rank) in pair.iter_mut().zip([rank, (rank + count / 2) % count]) {
            *threshold = *responses.select_nth_unstable_by(rank, f32::total_cmp).1;
        }
    }
    thresholds
}
