//! A dense layer's three products with operands rounded to bytes. Sums are exact, and weights stay in `f32`.
//!
//! Weights are rounded a few rows at a time as they are read, so there is no second copy to keep in step.

use std::cell::RefCell;

use pulp::Simd;

use super::descent::{Gradient, update_tiles};
use super::rounded::{Rows, Strip};
use super::update_rules::UpdateRule;
use crate::Kernels;
use crate::memory::LINE;
use crate::simd::integers::{Dots, in_integers};
use crate::simd::tile::{self, Left, MAX_ROWS, Strips, Tile, get_row_indices};
use crate::simd::{Integers, Vector, prefetch};

/// How many rows of weights a transposed product takes at a time.
const PANEL: usize = 128;

impl Kernels {
    /// A smaller layer would gain little, and the sums of a wider one could overflow.
    pub(super) fn int8_for(&self, inputs: usize, outputs: usize) -> Option<Integers> {
        self.integers.filter(|_| self.allows_int8 && inputs * outputs >= 1 << 15 && inputs <= 1 << 18)
    }
}

#[derive(Default)]
struct Scratch {
    left: Rows,
    right: Vec<Strip>,
    transposed: Strips,
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

pub(super) fn affine(
    integers: Integers,
    [weights, bias, input]: [&[f32]; 3],
    output: &mut [f32],
    batch: usize,
) {
    let inputs = input.len() / batch;
    SCRATCH.with_borrow_mut(|Scratch { left, right, .. }| {
        in_integers!(integers, |simd, dots| {
            let (rows, width) = tile::shape(simd);
            for (strip, column) in strips(right, batch / width).iter_mut().zip((0..).step_by(width)) {
                strip.round(simd, dots, &input[column..], [inputs, batch], |_| 1.0);
            }
            for (first, block) in (0..).step_by(rows).zip(weights.chunks(rows * inputs)) {
                left.round_along(simd, block, inputs);
                for (strip, column) in right.iter().zip((0..batch).step_by(width)) {
                    let fetch = |k| prefetch(block, block.len() + 2 * k * LINE, 2 * LINE);
                    let mut tile = left.times(simd, dots, 0, strip, fetch);
                    let biases: [_; MAX_ROWS] = get_row_indices(first, bias.len());
                    tile.update(|row, _, sum| sum + Vector::splat(simd, bias[biases[row]]));
                    tile.store(&mut output[first * batch + column..], batch, bias.len() - first);
                }
            }
        });
    });
}

/// The weights' steps lie along the summed axis, so the gradient takes them.
pub(super) fn transposed_product(
    integers: Integers,
    [weights, gradient]: [&[f32]; 2],
    result: &mut [f32],
    batch: usize,
) {
    let (inputs, requested) = (weights.len() / (gradient.len() / batch), result.len() / batch);
    result.fill(0.0);
    SCRATCH.with_borrow_mut(|Scratch { left, right, .. }| {
        in_integers!(integers, |simd, dots| {
            let (rows, width) = tile::shape(simd);
            for (panel, gradient) in weights.chunks(PANEL * inputs).zip(gradient.chunks(PANEL * batch)) {
                left.round_across(simd, panel, inputs, requested);
                let (strip, count) = (&mut strips(right, 1)[0], left.steps.len());
                for column in (0..batch).step_by(width) {
                    strip.round(simd, dots, &gradient[column..], [count, batch], |row| left.steps[row]);
                    for first in (0..requested).step_by(rows) {
                        let (starts, depth) = (get_row_indices(first, requested), count.div_ceil(4));
                        let words =
                            Left { values: &left.words, starts, runs: &[0], depth, step: left.stride };
                        let fetch = |k| prefetch(panel, panel.len() + first * PANEL + 2 * k * LINE, 2 * LINE);
                        let mut tile = strip.multiplied_by(simd, dots, words, fetch);
                        let before = Tile::load(simd, &result[column..], batch, starts);
                        tile.update(|row, half, sum| sum + before.sums[row][half]);
                        tile.store(&mut result[first * batch + column..], batch, requested - first);
                    }
                }
            }
        });
    });
}

pub(super) fn update_weights(
    integers: Integers,
    rule: impl UpdateRule,
    [gradient, input]: [&[f32]; 2],
    state: [&mut [f32]; 2],
    batch: usize,
) {
    SCRATCH.with_borrow_mut(|Scratch { left, right, transposed }| {
        in_integers!(integers, |simd, dots| {
            let width = tile::shape(simd).1;
            let right = strips(right, input.len().div_ceil(width * batch));
            for (strip, features) in right.iter_mut().zip(input.chunks(width * batch)) {
                transposed.fill(simd, features, batch);
                strip.round(simd, dots, transposed.at(simd, 0), [batch, width], |_| 1.0);
            }
            left.round_along(simd, gradient, batch);
            update_tiles(simd, rule, RoundedProduct { dots, left, right }, state, input.len() / batch);
        });
    });
}

struct RoundedProduct<'a, D> {
    dots: D,
    left: &'a Rows,
    right: &'a [Strip],
}

impl<S: Simd, D: Dots<S>> Gradient<S> for RoundedProduct<'_, D> {
    const PACKED: usize = 4;

    #[inline(always)]
    fn tile(&self, simd: S, first: usize, column: usize, on_step: impl Fn(usize)) -> Tile<S> {
        self.left.times(simd, self.dots, first, &self.right[column / tile::width::<S>()], on_step)
    }
}

fn strips(kept: &mut Vec<Strip>, count: usize) -> &mut [Strip] {
    kept.resize_with(count.max(kept.len()), Strip::default);
    &mut kept[..count]
}
