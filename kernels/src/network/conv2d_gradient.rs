//! The gradient of a two-dimensional convolution's weights.

use std::ops::Range;

use candle_core::{Result, Tensor};
use pulp::Simd;

use super::conv2d::Geometry;
use super::{Stencil, count_used_rows, split_channels};
use crate::cuda::{Cuda, Grid, TILE_SIZE, TILE_THREADS, TILE_WARPS};
use crate::matrix::launch_row_sums;
use crate::memory::{assign, fused};
use crate::simd::tile::{self, Left, Strips, Tile, get_row_indices};
use crate::simd::{InstructionSet, vectorized};
use crate::{Backend, Kernels};

/// One parallel task is a group of this many filters over a band of positions.
const GROUP: usize = 64;
const CHUNK_COUNT: usize = 16;
/// How many rows of batches a tile sums at a time. A group's gradients for them stay in the L2 cache.
const ROWS_PER_TILE_SUM: usize = 512;

impl Kernels {
    pub fn conv2d_weight_gradient(
        &self,
        stencil: &Stencil,
        input: &Tensor,
        gradient: &Tensor,
        result: &Tensor,
    ) -> Result<()> {
        let (lanes, geometry) = Geometry::of(stencil, result, input, gradient)?;
        match self.backend {
            Backend::Reference => {
                let by_filter = split_channels(gradient, geometry.filters)?.transpose(1, 2)?;
                let by_filter = by_filter.reshape((lanes, geometry.filters, ()))?;
                assign(result, &by_filter.matmul(&geometry.unfold(input)?.t()?)?)
            }
            Backend::Cpu(set) => {
                fused!(set, lanes, [input, gradient] -> [result], |_| {
                    self.sum_over_positions(set, geometry, [input, gradient], result)
                })
            }
            Backend::Cuda(ref cuda) => self.launch_weight_gradient(cuda, geometry, input, gradient, result),
        }
    }

    fn launch_weight_gradient(
        &self,
        cuda: &Cuda,
        geometry: Geometry,
        input: &Tensor,
        gradient: &Tensor,
        result: &Tensor,
    ) -> Result<()> {
        /// The positions are split until a lane has about this many blocks, whatever the card.
        const TARGET_BLOCKS: usize = 512;
        let Geometry { stencil, channels, filters, batch } = geometry;
        let lanes = input.dim(0)?;
        let [weight_tiles, filter_tiles] = [geometry.depth(), filters].map(|count| count.div_ceil(TILE_SIZE));
        let splits =
            TARGET_BLOCKS.div_ceil(weight_tiles * filter_tiles).min(stencil.outputs().div_ceil(TILE_WARPS));
        let partial_sums = self.allocate((splits, result.elem_count()))?;
        cuda.launch(
            "conv2d_weight_gradient",
            Grid::new([weight_tiles, filter_tiles, splits * lanes], TILE_THREADS),
            &[
                &stencil.to_argument(self)?,
                input,
                gradient,
                &partial_sums,
                &channels,
                &filters,
                &batch,
                &lanes,
            ],
        )?;
        launch_row_sums(cuda, &partial_sums, result)
    }

    fn sum_over_positions(
        &self,
        set: InstructionSet,
        geometry: Geometry,
        operands: [&[f32]; 2],
        result: &mut [f32],
    ) {
        let (positions, groups, depth) =
            (geometry.stencil.outputs(), geometry.filters.div_ceil(GROUP), geometry.depth());
        let positions_per_band =
            positions.div_ceil((CHUNK_COUNT / groups).max(1)).max(ROWS_PER_TILE_SUM.div_ceil(geometry.batch));
        let bands = positions.div_ceil(positions_per_band);
        let partial_sums = self.parallel_map(0..groups * bands, |chunk| {
            let (filter, position) = (chunk / bands * GROUP, chunk % bands * positions_per_band);
            let filters = filter..geometry.filters.min(filter + GROUP);
            let band = position..positions.min(position + positions_per_band);
            vectorized!(set, |simd| sum_band(simd, geometry, operands, filters, band))
        });
        self.parallel_map(
            result.chunks_mut(GROUP * depth).zip(partial_sums.chunks(bands)),
            |(result, bands)| {
                result.fill(0.0);
                for sums in bands {
                    // A square at a time, since one side of a transposition always strides.
                    for (first, square) in (0..).step_by(GROUP).zip(sums.chunks(GROUP * GROUP)) {
                        for (filter, weights) in result.chunks_exact_mut(depth).enumerate() {
                            for (weight, sums) in weights[first..].iter_mut().zip(square.chunks_exact(GROUP))
                            {
                                *weight += sums[filter];
                            }
                        }
                    }
                }
            },
        );
    }
}

/// `[taps · channels, GROUP]`. Vectors run along the filters, which are many even where channels are few.
#[inline(always)]
fn sum_band<S: Simd>(
    simd: S,
    geometry: Geometry,
    [input, gradient]: [&[f32]; 2],
    filters: Range<usize>,
    band: Range<usize>,
) -> Vec<f32> {
    let (Geometry { stencil, channels, batch, .. }, run_len) = (geometry, geometry.run_len());
    let mut sums = vec![0.0; geometry.depth() * GROUP];
    let mut transposed: Vec<_> = (0..ROWS_PER_TILE_SUM.div_ceil(batch)).map(|_| Strips::default()).collect();
    for start in band.clone().step_by(transposed.len()) {
        let mut depth = 0;
        for (position, strips) in (start..band.end).zip(&mut transposed) {
            let rows =
                &gradient[(position * geometry.filters + filters.start) * batch..][..filters.len() * batch];
            strips.fill(simd, rows, batch);
            depth = if depth < batch { depth.max(count_used_rows(rows, batch)) } else { batch };
        }
        for tap in (0..stencil.taps).step_by(stencil.run) {
            let sums = &mut sums[tap * channels * GROUP..];
            for first in (0..run_len).step_by(tile::rows::<S>()) {
                let (rows, left) =
                    (get_row_indices(first, run_len), Left::rows(input, batch, first, run_len));
                for column in (0..filters.len()).step_by(tile::width::<S>()) {
                    let mut tile = Tile::load(simd, &sums[column..], GROUP, rows);
                    for (position, strips) in (start..band.end).zip(&transposed) {
                        if let Some(values) = geometry.under(input, position, tap) {
                            tile.add_product(
                                Left { values, depth, ..left },
                                strips.at(simd, column),
                                tile::width::<S>(),
                            );
                        }
                    }
                    tile.store(&mut sums[first * GROUP + column..], GROUP, run_len - first);
                }
            }
        }
    }
    sums
}
