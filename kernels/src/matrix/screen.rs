//! Finds most points' nearest centroids in 16-bit integers, at twice the speed of `f32`.
//!
//! A point whose margin is within the rounding error bound is marked ambiguous. So every answer is the one that `f32` gives.

use std::ops::{Add, Range};

use pulp::Simd;

use super::search::Centroids;
use crate::memory::LINE;
use crate::simd::integers::{Dots, Shorts, in_integers, pack_row};
use crate::simd::tile::{self, Left, MAX_ROWS, Tile, each, get_row_indices};
use crate::simd::{Integers, Vector, load, prefetch, store, vectors};

/// Shorter points cost more to compare than their products save.
const MIN_LEN: usize = 32;
/// How many steps long a rounded vector is at most. So its values fit in an `i16`, and its products in an `i32`.
const STEPS: f32 = 32_000.0;
/// No vector is taken for shorter than this, so that no step underflows.
const MIN_NORM: f32 = 1e-12;

/// Rows, each quantized with a step proportional to its norm.
pub struct Rounded {
    integers: Integers,
    words: Vec<f32>,
    norms: Vec<f32>,
}

impl Rounded {
    /// None if it would not pay.
    pub fn new(integers: Integers, rows: &[f32], len: usize) -> Option<Self> {
        (len >= MIN_LEN).then(|| Self::with_min_norm(MIN_NORM, integers, rows, len))
    }

    fn with_min_norm(least: f32, integers: Integers, rows: &[f32], len: usize) -> Self {
        let (count, depth) = (rows.len() / len, len.div_ceil(2));
        let (mut words, mut norms) = (vec![0.0; count * depth + LINE], Vec::with_capacity(count));
        in_integers!(integers, |simd, _dots| {
            for (number, row) in rows.chunks_exact(len).enumerate() {
                let norm = squared_norm(simd, row).sqrt().max(least);
                pack_row::<_, 2>(simd, row, len, [STEPS / norm, 0.0], &mut words[number * depth..]);
                norms.push(norm);
            }
        });
        words.truncate(count * depth);
        Self { integers, words, norms }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.words) + size_of_val(&*self.norms)
    }
}

#[inline(always)]
fn squared_norm<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let rest = load(simd, S::as_simd_f32s(values).1);
    let mut squares = rest * rest;
    for value in vectors(simd, values) {
        squares = value.mul_add(value, squares);
    }
    squares.sum()
}

pub struct Screen<'a> {
    points: &'a Rounded,
    centroids: Centroids,
    /// Of the longest centroid, in whose steps they all are.
    norm: f32,
}

impl<'a> Screen<'a> {
    pub fn new(points: &'a Rounded, negated: &[f32], half_squares: &[f32]) -> Self {
        let longest = half_squares.iter().fold(MIN_NORM, |longest, half| longest.max((2.0 * half).sqrt()));
        // A little more, so that no other order of summing finds one longer.
        let (norm, len) = (1.01 * longest, negated.len() / half_squares.len());
        let words = Rounded::with_min_norm(norm, points.integers, negated, len).words;
        let centroids =
            in_integers!(points.integers, |simd, _dots| Centroids::new(simd, &words, half_squares));
        Self { points, centroids, norm }
    }

    /// Finds the clusters of these `rows`, and lists the indices of the ambiguous ones. Their `values` are fetched meanwhile.
    pub fn assign_unambiguous(
        &mut self,
        rows: Range<usize>,
        values: &[f32],
        clusters: &mut [usize],
        ambiguous: &mut Vec<usize>,
    ) {
        in_integers!(self.points.integers, |simd, dots| {
            let (height, len) = (tile::shape(simd).0, values.len() / rows.len());
            for (index, first) in (0..).step_by(height).zip(rows.step_by(height)) {
                let screen_tile = self.screen_tile(simd, dots, first, &values[index * len..], len);
                for (index, winner) in (index..clusters.len()).zip(screen_tile).take(height) {
                    clusters[index] = winner as u32 as usize;
                    if !(0.0..self.centroids.numbers.len() as f32).contains(&winner) {
                        ambiguous.push(index);
                    }
                }
            }
        });
    }

    /// For a tile's height of points from `first`.
    #[inline(always)]
    fn screen_tile<S: Simd>(
        &mut self,
        simd: S,
        dots: impl Dots<S>,
        first: usize,
        values: &[f32],
        len: usize,
    ) -> [f32; MAX_ROWS] {
        let (Centroids { strips, depth, half_squares, numbers, scores }, Rounded { words, norms, .. }) =
            (&mut self.centroids, self.points);
        let ((rows, width), depth) = (tile::shape(simd), *depth);
        let (left, points): (_, [_; MAX_ROWS]) =
            (Left::rows(words, depth, first, norms.len()), get_row_indices(first, norms.len()));
        let (norms, unit): ([_; MAX_ROWS], _) = (each(|row| norms[points[row]]), self.norm / (STEPS * STEPS));
        // Fetching is spread over the products with a usual number of centroids. Memory could not keep up with one.
        const TYPICAL_CENTROID_COUNT: usize = 32;
        let pace = rows * width / TYPICAL_CENTROID_COUNT;
        for column in (0..numbers.len()).step_by(width) {
            let (mut tile, fetched) =
                (Tile::zero(simd), column % TYPICAL_CENTROID_COUNT / width * depth * pace);
            tile.add_product_by(Shorts(dots), left, strips.at(simd, column), width, |k| {
                prefetch(words, (first + 2 * rows) * depth + fetched + k * pace, 1);
                prefetch(values, 2 * (fetched + k * pace), 1);
            });
            let start = Tile::repeating(simd, &half_squares[column..][..width]);
            tile.update(|row, half, sum| {
                dots.to_f32(sum).mul_add(Vector::splat(simd, norms[row] * unit), start.sums[row][half])
            });
            tile.store(&mut scores[column..], numbers.len(), rows);
        }
        // Rounding moves each vector by at most half a step along every axis, and two scores are compared. The odd
        // tenth covers the product of the two movements.
        let (of_steps, of_f32) = (2.1 * (len as f32).sqrt() / STEPS, 2.0 * (len + 4) as f32 * f32::EPSILON);
        let error_bounds =
            each(|row| self.norm * (of_steps * norms[row] + of_f32 * (norms[row] + self.norm)));
        find_unambiguous_minima(simd, dots, scores, numbers, error_bounds)
    }
}

/// For each row of scores, the index of the minimum. If another is within the row's error bound, it is out of range.
#[inline(always)]
fn find_unambiguous_minima<S: Simd>(
    simd: S,
    dots: impl Dots<S>,
    scores: &[f32],
    numbers: &[f32],
    error_bounds: [f32; MAX_ROWS],
) -> [f32; MAX_ROWS] {
    let (count, numbers) = (Vector::splat(simd, numbers.len() as f32), S::as_simd_f32s(numbers).0);
    let scores: [_; MAX_ROWS] =
        each(|row| &S::as_simd_f32s(scores).0[row * numbers.len()..][..numbers.len()]);
    let mut least = [Vector::splat(simd, f32::INFINITY); MAX_ROWS];
    for at in 0..numbers.len() {
        for (least, scores) in least.iter_mut().zip(scores).take(tile::rows::<S>()) {
            *least = least.min(Vector::new(simd, scores[at]));
        }
    }
    let limits = first_values(dots.reduce_rows(least, Vector::min) + load(simd, &error_bounds));
    // Each candidate adds `count` and its number, so the sum tells whether there is just one, and which.
    let mut sums = [Vector::splat(simd, 0.0); MAX_ROWS];
    for (at, &number) in numbers.iter().enumerate() {
        for row in 0..tile::rows::<S>() {
            let (limit, score) = (Vector::splat(simd, limits[row]), Vector::new(simd, scores[row][at]));
            sums[row].add_where_above(limit, score, Vector::new(simd, number) + count);
        }
    }
    first_values(dots.reduce_rows(sums, Vector::add) - count)
}

#[inline(always)]
fn first_values<S: Simd>(vector: Vector<S>) -> [f32; MAX_ROWS] {
    let mut values = [0.0; LINE];
    store(&mut values, vector);
    each(|row| values[row])
}
