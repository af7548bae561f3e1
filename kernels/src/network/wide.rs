//! Dense layers whose input exceeds the L2 cache, in blocks that fit it and on every thread.

use crate::Kernels;
use crate::simd::tile::{self, Left, Tile, get_row_indices};
use crate::simd::{InstructionSet, prefetch, vectorized};

/// A layer with this many inputs is wide, and is multiplied this many at a time.
const BLOCK: usize = 2048;
/// How many of a wide layer's outputs make one parallel task.
const OUTPUTS: usize = 64;

pub(super) fn is_wide(inputs: usize) -> bool {
    inputs >= BLOCK
}

/// How many rows of weights to update as one parallel task.
pub(super) fn get_rows_per_chunk(inputs: usize, outputs: usize) -> usize {
    if is_wide(inputs) { OUTPUTS } else { outputs }
}

impl Kernels {
    pub(super) fn wide_affine(
        &self,
        set: InstructionSet,
        [weights, bias, input]: [&[f32]; 3],
        output: &mut [f32],
        batch: usize,
    ) {
        let inputs = input.len() / batch;
        let tasks = output.chunks_mut(OUTPUTS * batch).zip(weights.chunks(OUTPUTS * inputs));
        self.parallel_map(tasks.zip(bias.chunks(OUTPUTS)), |((output, weights), bias)| {
            output.chunks_exact_mut(batch).zip(bias).for_each(|(row, &bias)| row.fill(bias));
            vectorized!(set, |simd| {
                for (start, input) in (0..).step_by(BLOCK).zip(input.chunks(BLOCK * batch)) {
                    let left = Left { depth: input.len() / batch, ..Left::rows(&weights[start..], 0, 0, 1) };
                    add_rows(simd, left, inputs, input, output, [batch, batch]);
                }
            });
        });
    }

    /// This product walks down the weights' columns, which hardware prefetchers do not predict. So it takes a panel of rows
    /// at a time, and fetches the next panel meanwhile.
    pub(super) fn wide_transposed_product(
        &self,
        set: InstructionSet,
        [weights, gradient]: [&[f32]; 2],
        result: &mut [f32],
        batch: usize,
    ) {
        const PANEL: usize = 32;
        const INPUTS: usize = 512;
        const GROUP_SIZE: usize = 48;
        let (inputs, used) =
            (weights.len() / (gradient.len() / batch), super::count_used_rows(gradient, batch));
        self.parallel_map(result.chunks_mut(INPUTS * batch).enumerate(), |(chunk, result)| {
            result.fill(0.0);
            vectorized!(set, |simd| {
                for (row, gradient) in (0..).step_by(PANEL).zip(gradient.chunks(PANEL * batch)) {
                    let starts = (row * inputs + chunk * INPUTS..).step_by(GROUP_SIZE);
                    for (start, result) in starts.zip(result.chunks_mut(GROUP_SIZE * batch)) {
                        (PANEL..2 * PANEL)
                            .for_each(|next| prefetch(weights, start + next * inputs, GROUP_SIZE));
                        let (depth, values) = (gradient.len() / batch, &weights[start..]);
                        let left = Left { depth, step: inputs, ..Left::rows(values, 0, 0, 1) };
                        add_rows(simd, left, 1, gradient, result, [batch, used]);
                    }
                }
            });
        });
    }
}

/// Adds `left · right` to the first `used` columns of `result`. The rows of `left` start `stride` apart.
#[inline(always)]
fn add_rows<S: pulp::Simd>(
    simd: S,
    left: Left,
    stride: usize,
    right: &[f32],
    result: &mut [f32],
    [batch, used]: [usize; 2],
) {
    let count = result.len() / batch;
    for first in (0..count).step_by(tile::rows::<S>()) {
        let rows = get_row_indices(first, count);
        let left = Left { starts: rows.map(|row| row * stride), ..left };
        for column in (0..used).step_by(tile::width::<S>()) {
            let mut tile = Tile::load(simd, &result[column..], batch, rows);
            tile.add_product(left, &right[column..], batch);
            tile.store(&mut result[first * batch + column..], batch, count - first);
        }
    }
}
