//! Filters by way of candidates: each stroke offers a few centroids, and all are reduced to a layer's width.

use std::collections::HashSet;

use arbora_kernels::Kernels;
use ndarray::{Array2, ArrayRef3, Axis};

use super::{Extractor, LayerRecipe, Reduction};
use crate::heads::principal_axes;
use crate::kmeans::{KMeans, Stop};
use crate::{Result, Scaling, Seed, Tensor, to_tensor};

const DEFAULT_CANDIDATES: usize = 8;
/// A stroke with more patch values than this, as a whole mask may have, is thinned evenly.
const STROKE_VALUES: usize = 1 << 24;

impl Extractor {
    /// The centroids of each stroke's standardised patches. `labels` has the pixels that each label marks.
    pub fn stroke_candidates(
        &self,
        picture: &ArrayRef3<f32>,
        labels: &[Vec<[usize; 2]>],
        next: LayerRecipe,
        statistics: &Scaling,
        seed: Seed,
    ) -> Result<Array2<f32>> {
        let columns = next.kernel * next.kernel * statistics.centre.len();
        let mut candidates = Array2::zeros((0, columns));
        for (number, stroke) in labels.iter().flat_map(|pixels| strokes(pixels)).enumerate() {
            let spacing = (stroke.len() * columns).div_ceil(STROKE_VALUES);
            let pixels: Vec<_> = stroke.into_iter().step_by(spacing).collect();
            let patches = to_tensor(&self.kernels, &self.patches(picture, &pixels, next)?)?;
            statistics.apply_in_place(&self.kernels, &patches)?;
            let wanted = next.candidates.unwrap_or(DEFAULT_CANDIDATES);
            candidates
                .append(Axis(0), centroids(&self.kernels, &patches, wanted, seed.numbered(number))?.view())?;
        }
        let most = next.image_candidates.unwrap_or(usize::MAX);
        reduce_candidates(&self.kernels, candidates, most, Reduction::Kmeans, seed.named("image"))
    }
}

/// At most `width` rows that stand for the candidates.
pub fn reduce_candidates(
    kernels: &Kernels,
    candidates: Array2<f32>,
    width: usize,
    reduction: Reduction,
    seed: Seed,
) -> Result<Array2<f32>> {
    let Some(mean) = candidates.mean_axis(Axis(0)).filter(|_| candidates.nrows() > width) else {
        return Ok(candidates);
    };
    if reduction == Reduction::Kmeans {
        return centroids(kernels, &to_tensor(kernels, &candidates)?, width, seed);
    }
    let mut axes = principal_axes(&(&candidates - &mean), width)?.t().as_standard_layout().into_owned();
    // An axis has two directions, and a rectifier tells them apart: take the one with the longer tail.
    for mut axis in axes.rows_mut() {
        let skew = candidates.dot(&axis).powi(3).sum();
        axis *= skew.signum();
    }
    Ok(axes)
}

fn centroids(kernels: &Kernels, points: &Tensor, clusters: usize, seed: Seed) -> Result<Array2<f32>> {
    KMeans::seeded(clusters, points.dim(1)?, seed, Stop::when_settled(1.0)).fit(kernels, points.clone())
}

/// Groups of pixels that touch at a side or a corner.
pub(super) fn strokes(pixels: &[[usize; 2]]) -> Vec<Vec<[usize; 2]>> {
    let (mut unseen, mut strokes) = (pixels.iter().copied().collect::<HashSet<_>>(), Vec::new());
    for start in pixels {
        let (mut stroke, mut visited) = (Vec::from_iter(unseen.take(start)), 0);
        while let Some(&[y, x]) = stroke.get(visited) {
            let around = (0..9).map(|step| [(y + step / 3).wrapping_sub(1), (x + step % 3).wrapping_sub(1)]);
            stroke.extend(around.filter(|neighbour| unseen.remove(neighbour)));
            visited += 1;
        }
        strokes.extend((!stroke.is_empty()).then_some(stroke));
    }
    strokes
}
