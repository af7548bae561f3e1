//! Convolution over a map. Weights are `[lanes, filters, taps · channels]`.

use candle_core::{Result, Tensor};
use pulp::Simd;

use super::{Stencil, broadcast_channels, count_used_rows, get_activation_dims};
use crate::cuda::{Grid, TILE_SIZE, TILE_THREADS, TILE_WARPS};
use crate::memory::{assign, check_shapes, fused};
use crate::simd::tile::{self, Left, Tile, get_row_indices};
use crate::simd::{InstructionSet, vectorized};
use crate::{Backend, Kernels};

/// About how many features of the input are multiplied at a time, so that they stay in the L2 cache.
const DEPTH: usize = 576;
const CHUNK_COUNT: usize = 64;

/// The sizes of one lane's convolution.
#[derive(Clone, Copy)]
pub(super) struct Geometry<'a> {
    pub stencil: &'a Stencil,
    pub channels: usize,
    pub filters: usize,
    pub batch: usize,
}

impl<'a> Geometry<'a> {
    /// Checks the shapes, and returns the lanes too.
    pub fn of(
        stencil: &'a Stencil,
        weights: &Tensor,
        input: &Tensor,
        output: &Tensor,
    ) -> Result<(usize, Self)> {
        let ((lanes, features, batch), filters) = (get_activation_dims(input)?, weights.dim(1)?);
        let channels = (features / stencil.inputs).max(1);
        check_shapes(
            "conv2d",
            &[
                (weights, &[lanes, filters, stencil.taps * channels]),
                (input, &[lanes, stencil.inputs * channels, batch]),
                (output, &[lanes, stencil.outputs() * filters, batch]),
            ],
        )?;
        Ok((lanes, Self { stencil, channels, filters, batch }))
    }

    /// Every window of `input`, as `[lanes, taps · channels, positions · batch]`.
    pub fn unfold(self, input: &Tensor) -> Result<Tensor> {
        let (lanes, depth) = (input.dim(0)?, self.depth());
        let windows = self.stencil.windows(input, 0.0)?.reshape((lanes, (), depth, self.batch))?;
        windows.transpose(1, 2)?.reshape((lanes, depth, ()))
    }

    /// How many weights a filter has.
    #[inline(always)]
    pub fn depth(self) -> usize {
        self.stencil.taps * self.channels
    }

    /// How many features a run of taps reads.
    #[inline(always)]
    pub fn run_len(self) -> usize {
        self.stencil.run * self.channels
    }

    /// The part of `input` that the run from `tap` reads at a position, unless that is padding.
    #[inline(always)]
    pub fn under(self, input: &[f32], position: usize, tap: usize) -> Option<&[f32]> {
        let source = self.stencil.source(position, tap)?;
        Some(&input[source * self.channels * self.batch..][..self.run_len() * self.batch])
    }
}

impl Kernels {
    /// On the [reversed](Stencil::reversed) stencil, with filters and channels swapped in the weights, this
    /// also finds the gradient of the input.
    pub fn conv2d(
        &self,
        stencil: &Stencil,
        weights: &Tensor,
        bias: &Tensor,
        input: &Tensor,
        output: &Tensor,
    ) -> Result<()> {
        let (lanes, geometry) = Geometry::of(stencil, weights, input, output)?;
        check_shapes("conv2d", &[(bias, &[lanes, geometry.filters])])?;
        match self.backend {
            Backend::Reference => {
                let responses = weights.matmul(&geometry.unfold(input)?)?;
                let responses = responses.reshape((lanes, geometry.filters, (), geometry.batch))?;
                assign(output, &responses.transpose(1, 2)?.broadcast_add(&broadcast_channels(bias)?)?)
            }
            Backend::Cpu(set) => {
                fused!(set, lanes, [weights, bias, input] -> [output], |_| {
                    self.convolve(set, geometry, [weights, bias, input], output)
                })
            }
            Backend::Cuda(ref cuda) => {
                let Geometry { channels, filters, batch, .. } = geometry;
                let blocks = [
                    stencil.outputs().div_ceil(TILE_WARPS),
                    filters.div_ceil(TILE_SIZE),
                    lanes * batch / TILE_SIZE,
                ];
                cuda.launch(
                    "conv2d_forward",
                    Grid::new(blocks, TILE_THREADS),
                    &[&stencil.to_argument(self)?, weights, bias, input, output, &channels, &filters, &batch],
                )
            }
        }
    }

    fn convolve(&self, set: InstructionSet, geometry: Geometry, operands: [&[f32]; 3], output: &mut [f32]) {
        let (position_len, positions_per_chunk) =
            (geometry.filters * geometry.batch, geometry.stencil.outputs().div_ceil(CHUNK_COUNT));
        let used = count_used_rows(operands[2], geometry.batch);
        self.parallel_map(
            output.chunks_mut(positions_per_chunk * position_len).enumerate(),
            |(chunk, output)| {
                vectorized!(set, |simd| {
                    for (position, output) in
                        (chunk * positions_per_chunk..).zip(output.chunks_exact_mut(position_len))
                    {
                        compute_responses(simd, geometry, operands, position, used, output);
                    }
                });
            },
        );
    }
}

/// Every filter's response at one position. Taps that read padding cost nothing, nor do the rows of the
/// batch after the `used` ones.
#[inline(always)]
fn compute_responses<S: Simd>(
    simd: S,
    geometry: Geometry,
    [weights, bias, input]: [&[f32]; 3],
    position: usize,
    used: usize,
    output: &mut [f32],
) {
    let Geometry { stencil, channels, filters, batch } = geometry;
    output.chunks_exact_mut(batch).zip(bias).for_each(|(row, &bias)| row.fill(bias));
    let taps_per_pass = (DEPTH / geometry.run_len()).max(1) * stencil.run;
    for first_tap in (0..stencil.taps).step_by(taps_per_pass) {
        let taps = (first_tap..stencil.taps.min(first_tap + taps_per_pass)).step_by(stencil.run);
        if taps.clone().all(|tap| stencil.source(position, tap).is_none()) {
            continue;
        }
        for first in (0..filters).step_by(tile::rows::<S>()) {
            let rows = get_row_indices(first, filters);
            let left =
                Left { depth: geometry.run_len(), ..Left::rows(weights, geometry.depth(), first, filters) };
            for column in (0..used).step_by(tile::width::<S>()) {
                let mut tile = Tile::load(simd, &output[column..], batch, rows);
                for tap in taps.clone() {
                    if let Some(features) = geometry.under(input, position, tap) {
                        let left = Left { values: &weights[tap * channels..], ..left };
                        tile.add_product(left, &features[column..], batch);
                    }
                }
                tile.store(&mut output[first * batch + column..], batch, filters - first);
            }
        }
    }
}
