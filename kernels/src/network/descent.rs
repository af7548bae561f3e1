//! The CPU's loops that apply an update rule, to a stored gradient or to the tiles of a dense layer's.

use std::cell::Cell;

use pulp::Simd;

use super::update_rules::UpdateRule;
use super::wide::get_rows_per_chunk;
use super::{count_used_rows, int8};
use crate::Kernels;
use crate::simd::tile::{self, Left, Singles, Strips, Tile};
use crate::simd::{InstructionSet, load, prefetch, vectorized};

thread_local! {
    static TRANSPOSED_INPUT: Cell<Strips> = Cell::default();
}

impl Kernels {
    /// Updates one lane's `weights` along `gradient · inputᵀ`, applying each tile of that product while it is in
    /// registers. `rules(len)` gives a rule for each chunk of `len` weights.
    pub(super) fn update_from_product<Rules: Iterator<Item: UpdateRule + Send>>(
        &self,
        set: InstructionSet,
        rules: impl FnOnce(usize) -> Rules,
        [gradient, input]: [&[f32]; 2],
        [weights, velocity]: [&mut [f32]; 2],
        batch: usize,
    ) {
        let inputs = input.len() / batch;
        if let Some(integers) = self.int8_for(inputs, gradient.len() / batch) {
            if let Some(rule) = rules(weights.len()).next() {
                int8::update_weights(integers, rule, [gradient, input], [weights, velocity], batch);
            }
            return;
        }
        let mut strips = TRANSPOSED_INPUT.take();
        vectorized!(set, |simd| strips.fill(simd, input, batch));
        let rows = get_rows_per_chunk(inputs, gradient.len() / batch);
        let used = count_used_rows(gradient, batch);
        let state = weights.chunks_mut(rows * inputs).zip(velocity.chunks_mut(rows * inputs));
        let tasks: Vec<_> = gradient.chunks(rows * batch).zip(state).zip(rules(rows * inputs)).collect();
        self.parallel_map(tasks.into_iter(), |((gradient, state), rule)| {
            let product = Product { gradient, input: &strips, batch, used };
            vectorized!(set, |simd| update_tiles(simd, rule, product, state.into(), inputs));
        });
        TRANSPOSED_INPUT.set(strips);
    }
}

#[inline(always)]
pub(super) fn update_values<S: Simd>(
    simd: S,
    update: &mut impl UpdateRule,
    gradient: &[f32],
    weights: &mut [f32],
    velocity: &mut [f32],
    first: usize,
) {
    for offset in (0..gradient.len()).step_by(S::F32_LANES) {
        update.apply(
            simd,
            load(simd, &gradient[offset..]),
            &mut weights[offset..],
            &mut velocity[offset..],
            first + offset,
        );
    }
}

/// A dense layer's weight gradient, a tile at a time.
pub(super) trait Gradient<S: Simd> {
    /// How many rows of the batch one step of the product takes.
    const PACKED: usize;

    /// Calls `on_step` at each step.
    fn tile(&self, simd: S, first: usize, column: usize, on_step: impl Fn(usize)) -> Tile<S>;
}

struct Product<'a> {
    gradient: &'a [f32],
    input: &'a Strips,
    batch: usize,
    /// Only so many rows of the batch have a gradient.
    used: usize,
}

impl<S: Simd> Gradient<S> for Product<'_> {
    const PACKED: usize = 1;

    #[inline(always)]
    fn tile(&self, simd: S, first: usize, column: usize, on_step: impl Fn(usize)) -> Tile<S> {
        let (mut tile, outputs) = (Tile::zero(simd), self.gradient.len() / self.batch);
        let left = Left { depth: self.used, ..Left::rows(self.gradient, self.batch, first, outputs) };
        tile.add_product_by(Singles, left, self.input.at(simd, column), tile::width::<S>(), on_step);
        tile
    }
}

#[inline(always)]
pub(super) fn update_tiles<S: Simd, G: Gradient<S>>(
    simd: S,
    mut update: impl UpdateRule,
    gradient: G,
    [weights, velocity]: [&mut [f32]; 2],
    inputs: usize,
) {
    let ((rows, width), outputs) = (tile::shape(simd), weights.len() / inputs);
    let velocity = &mut velocity[..weights.len()];
    // A tile's worth of the next rows is fetched during the product of a usual batch.
    let each_step = rows * width * G::PACKED / super::BATCH_MULTIPLE;
    for first in (0..outputs).step_by(rows) {
        for column in (0..inputs).step_by(width) {
            let prefetch_offset = (first + rows) * inputs + column * rows;
            let tile = gradient.tile(simd, first, column, |k| {
                let offset = prefetch_offset + k * each_step;
                prefetch(weights, offset, each_step);
                prefetch(velocity, offset, each_step);
                update.prefetch(offset, each_step);
            });
            if first + rows <= outputs && column + width <= inputs {
                for row in 0..rows {
                    let offset = (first + row) * inputs + column;
                    let (weights, velocity) =
                        (&mut weights[offset..offset + width], &mut velocity[offset..offset + width]);
                    for (half, start) in [(0, 0), (1, S::F32_LANES)] {
                        update.apply(
                            simd,
                            tile.sums[row][half],
                            &mut weights[start..],
                            &mut velocity[start..],
                            offset + start,
                        );
                    }
                }
            } else {
                let mut edge = [0.0; tile::MAX_ROWS * super::BATCH_MULTIPLE];
                tile.store(&mut edge, width, rows);
                let count = width.min(inputs - column);
                for (row, gradient) in (first..outputs).zip(edge.chunks(width)).take(rows) {
                    let span = row * inputs + column..row * inputs + column + count;
                    update_values(
                        simd,
                        &mut update,
                        &gradient[..count],
                        &mut weights[span.clone()],
                        &mut velocity[span.clone()],
                        span.start,
                    );
                }
            }
        }
    }
}
