//! Finding each point's nearest centroid, by the least of the scores `|c|² / 2 - x · c`.

use pulp::Simd;

use super::crowding::are_crowded;
use super::screen::{Rounded, Screen};
use crate::memory::Aligned;
use crate::simd::tile::{self, Left, MAX_ROWS, Singles, Strips, Tile, each};
use crate::simd::{InstructionSet, Vector, load, prefetch, vectorized, vectors};

/// Points are searched this many at a time, which then are still in cache.
pub const GROUP: usize = 384;

pub struct Search<'a> {
    set: InstructionSet,
    exact: Centroids,
    screen: Option<Screen<'a>>,
    /// The centroids themselves, if only subtraction can tell them apart.
    crowded: Option<&'a [f32]>,
    searched: usize,
    ambiguous: Vec<usize>,
    clusters: [usize; GROUP],
}

impl<'a> Search<'a> {
    pub fn new(set: InstructionSet, rounded: Option<&'a Rounded>, centroids: &'a [f32], len: usize) -> Self {
        let negated: Vec<_> = centroids.iter().map(|value| -value).collect();
        let half_square = |centroid: &[f32]| centroid.iter().map(|value| value * value).sum::<f32>() / 2.0;
        let half_squares: Vec<_> = centroids.chunks_exact(len).map(half_square).collect();
        Self {
            set,
            exact: vectorized!(set, |simd| Centroids::new(simd, &negated, &half_squares)),
            screen: rounded.map(|points| Screen::new(points, &negated, &half_squares)),
            crowded: are_crowded(centroids, len).then_some(centroids),
            searched: 0,
            ambiguous: Vec::new(),
            clusters: [0; GROUP],
        }
    }

    /// The cluster of each of the next points, of which there are up to [`GROUP`].
    pub fn next(&mut self, points: &[f32]) -> &[usize] {
        let Self { exact, ambiguous, clusters, .. } = self;
        let rows = self.searched..self.searched + points.len() / exact.depth;
        let clusters = &mut clusters[..rows.len()];
        self.searched = rows.end;
        if let Some(centroids) = self.crowded {
            vectorized!(self.set, |simd| {
                for (cluster, point) in clusters.iter_mut().zip(points.chunks_exact(exact.depth)) {
                    *cluster = nearest_by_subtraction(simd, point, centroids);
                }
            });
            return clusters;
        }
        ambiguous.clear();
        match &mut self.screen {
            Some(screen) => screen.assign_unambiguous(rows, points, clusters, ambiguous),
            None => ambiguous.extend(0..clusters.len()),
        }
        // Where most calls are close, screening only adds to the work.
        self.screen.take_if(|_| 2 * ambiguous.len() > clusters.len());
        vectorized!(self.set, |simd| exact.search(simd, points, ambiguous, clusters));
        clusters
    }
}

/// Negated centroids, laid out to be searched, and padded to a whole number of tiles.
pub struct Centroids {
    pub strips: Strips,
    pub depth: usize,
    pub half_squares: Vec<f32>,
    pub numbers: Vec<f32>,
    /// Of one tile's height of points.
    pub scores: Aligned,
}

impl Centroids {
    #[inline(always)]
    pub fn new<S: Simd>(simd: S, values: &[f32], half_squares: &[f32]) -> Self {
        let (depth, padded) =
            (values.len() / half_squares.len(), half_squares.len().next_multiple_of(tile::width::<S>()));
        let (mut strips, scores, mut half_squares) =
            (Strips::default(), Aligned::zeros(MAX_ROWS * padded), half_squares.to_vec());
        strips.fill(simd, values, depth);
        half_squares.resize(padded, f32::INFINITY);
        Self {
            strips,
            depth,
            half_squares,
            numbers: (0..padded).map(|number| number as f32).collect(),
            scores,
        }
    }

    #[inline(always)]
    fn search<S: Simd>(&mut self, simd: S, points: &[f32], chosen: &[usize], clusters: &mut [usize]) {
        let ((rows, width), padded, depth) = (tile::shape(simd), self.numbers.len(), self.depth);
        for chosen in chosen.chunks(rows) {
            let starts = each(|row| chosen[row.min(chosen.len() - 1)] * depth);
            let left = Left { values: points, starts, runs: &[0], depth, step: 1 };
            for column in (0..padded).step_by(width) {
                let mut tile = Tile::repeating(simd, &self.half_squares[column..][..width]);
                let fetch = |k| prefetch(points, starts[0] + (2 * depth + k) * rows, 1);
                tile.add_product_by(Singles, left, self.strips.at(simd, column), width, fetch);
                tile.store(&mut self.scores[column..], padded, rows);
            }
            for (&point, scores) in chosen.iter().zip(self.scores.chunks_exact(padded)) {
                clusters[point] = find_argmin(simd, scores, &self.numbers);
            }
        }
    }
}

/// The index of the first minimum score, with no branch to mispredict. NaN is passed over.
#[inline(always)]
fn find_argmin<S: Simd>(simd: S, scores: &[f32], numbers: &[f32]) -> usize {
    let infinity = Vector::splat(simd, f32::INFINITY);
    let (mut least, mut which) = (infinity, Vector::splat(simd, 0.0));
    for (score, number) in vectors(simd, scores).zip(vectors(simd, numbers)) {
        which = least.if_above(score, number, which);
        least = least.if_above(score, score, least);
    }
    least.if_above(Vector::splat(simd, least.least()), infinity, which).least() as u32 as usize
}

#[inline(always)]
fn nearest_by_subtraction<S: Simd>(simd: S, point: &[f32], centroids: &[f32]) -> usize {
    let (mut least, mut nearest) = (f32::INFINITY, 0);
    for (number, centroid) in centroids.chunks_exact(point.len()).enumerate() {
        let distance = squared_distance(simd, point, centroid);
        if distance < least {
            (least, nearest) = (distance, number);
        }
    }
    nearest
}

#[inline(always)]
pub fn squared_distance<S: Simd>(simd: S, point: &[f32], centroid: &[f32]) -> f32 {
    let mut squares = Vector::splat(simd, 0.0);
    for at in (0..point.len()).step_by(S::F32_LANES) {
        let offset = load(simd, &point[at..]) - load(simd, &centroid[at..]);
        squares = offset.mul_add(offset, squares);
    }
    squares.sum()
}
