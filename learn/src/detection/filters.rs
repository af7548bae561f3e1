//! A detector's FLIM layers, from markers that were drawn or that follow from the labels.

use std::collections::BTreeMap;

use arbora_kernels::Kernels;
use ndarray::{ArrayView3, Axis};
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::terrain::{Spot, Terrain};
use crate::flim::{
    Extractor, Layer, Recipe, Reduction, filters_from_centroids, marker_statistics, reduce_candidates,
};
use crate::heads::whitening;
use crate::{Error, Moments, Result, Seed, to_matrix, to_tensor};

/// How many pixels are marked on all trees, and as many on the background. More drawn ones are thinned.
const MARKS: usize = 8000;
/// In crowns: how far from its label a tree is marked.
const MARKED_REACH: f64 = 0.35;
const VARIANCE_FLOOR: f64 = 0.01;

pub struct Marked<'a> {
    pub picture: ArrayView3<'a, f32>,
    /// Each marker label's pixels, as `[y, x]`.
    pub marks: BTreeMap<i32, Vec<[usize; 2]>>,
}

impl Terrain {
    /// Scattered pixels of the crowns, and of the labelled ground between them.
    pub fn markers(&self, seed: Seed) -> Vec<Marked<'_>> {
        let unmarked =
            self.pieces.iter().map(|piece| Marked { picture: piece.pixels.view(), marks: BTreeMap::new() });
        let (mut marked, mut rng) = (Vec::from_iter(unmarked), seed.rng());
        for tree in Vec::from_iter((0..MARKS).filter_map(|_| self.trees.choose(&mut rng))) {
            for (class, crowns) in [(tree.class, MARKED_REACH), (0, 1.0)] {
                let reach = crowns * self.crown;
                let pixel = tree.spot.pixel.map(|along| along + rng.random_range(-reach..reach));
                let spot = Spot { pixel, ..tree.spot };
                let is_clear =
                    || self.is_labelled(spot) && !self.labels.any_near(self.place(spot), self.crown / 2.0);
                if class != 0 || is_clear() {
                    let corner = self.pieces[spot.piece].corner;
                    let mark = [1, 0].map(|axis| (pixel[axis] - corner[axis] as f64) as usize);
                    marked[spot.piece].marks.entry(class.min(1) as i32).or_default().push(mark);
                }
            }
        }
        marked
    }
}

/// FLIM, with patches whitened before they are clustered. Plain centroids are mostly blobs of colour, while
/// a crown is told from other green by its edges.
pub fn learn_filters(
    kernels: &Kernels,
    recipe: &Recipe,
    marked: &[Marked],
    seed: Seed,
) -> Result<Vec<Layer>> {
    let marks = || marked.iter().flat_map(|marked| marked.marks.iter().map(|marks| (&marked.picture, marks)));
    let spacing = marks().map(|(_, (_, pixels))| pixels.len()).sum::<usize>().div_ceil(2 * MARKS);
    let mut layers = Vec::new();
    for (number, &next) in (1..).zip(&recipe.layers) {
        let (extractor, mut labels, mut parts) = (Extractor::new(kernels, &layers)?, Vec::new(), Vec::new());
        for (picture, (&label, pixels)) in marks().filter(|(_, (_, pixels))| !pixels.is_empty()) {
            let pixels: Vec<_> = pixels.iter().copied().step_by(spacing).collect();
            parts.push(extractor.patches(picture, &pixels, next)?);
            labels.extend(std::iter::repeat_n(label, pixels.len()));
        }
        let patches = ndarray::concatenate(Axis(0), &Vec::from_iter(parts.iter().map(|part| part.view())));
        let patches = to_tensor(kernels, &patches.map_err(|_| Error::FeaturelessMarkers { layer: number })?)?;
        let bands = patches.dim(1)? / (next.kernel * next.kernel);
        let statistics = marker_statistics(&Moments::of(kernels, &patches, bands)?, next);
        statistics.apply_in_place(kernels, &patches)?;

        let patches = to_matrix(&patches)?;
        let whiten = whitening(&patches, VARIANCE_FLOOR)?;
        let mut rows = BTreeMap::<_, Vec<_>>::new();
        labels.into_iter().enumerate().for_each(|(row, label)| rows.entry(label).or_default().push(row));
        let mut centroids = Vec::new();
        for (place, (rows, count)) in
            rows.values().zip(next.filters_per_label(number, rows.len())?).enumerate()
        {
            let (points, seed) =
                (patches.select(Axis(0), rows).dot(&whiten), seed.numbered(number).numbered(place));
            centroids.push(reduce_candidates(kernels, points, count, Reduction::Kmeans, seed)?.dot(&whiten));
        }
        layers.push(filters_from_centroids(number, next, statistics, &centroids)?);
    }
    Ok(layers)
}
