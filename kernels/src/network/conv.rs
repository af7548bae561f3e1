//! Convolution along a series. Weights are `[lanes, filters, kernel · channels]`.

use std::ops::Range;

use candle_core::{Result, Tensor};
use pulp::Simd;

use super::dense::affine;
use super::{broadcast_channels, get_activation_dims, split_channels};
use crate::memory::{assign, check_shapes, fused};
use crate::simd::Vector;
use crate::simd::tile::{DOT_LEFT, DOT_RIGHT, dot_products, each, get_row_indices};
use crate::{Backend, Kernels};

/// A window that slides over a series with zero "same" padding, the odd zero on the right.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub length: usize,
    pub channels: usize,
    pub kernel: usize,
    pub stride: usize,
}

impl Window {
    pub fn positions(self) -> usize {
        self.length.div_ceil(self.stride)
    }

    /// How many values the window covers.
    pub fn taps(self) -> usize {
        self.kernel * self.channels
    }

    /// How many zeros come before the series, and after it.
    pub fn padding(self) -> (usize, usize) {
        let total = ((self.positions() - 1) * self.stride + self.kernel).saturating_sub(self.length);
        (total / 2, total - total / 2)
    }

    /// The taps that fall inside the series at a position, and the feature under the first of them.
    #[inline(always)]
    fn inside(self, position: usize) -> (Range<usize>, usize) {
        let (start, before) = (position * self.stride, self.padding().0);
        let (first, end) = (before.saturating_sub(start), self.kernel.min(self.length + before - start));
        (first * self.channels..end * self.channels, (start + first - before) * self.channels)
    }

    /// Every window of `input`, as `[lanes, taps, positions · batch]`.
    fn unfold(self, input: &Tensor) -> Result<Tensor> {
        let (before, after) = self.padding();
        let padded = split_channels(input, self.channels)?.pad_with_zeros(1, before, after)?;
        let windows = padded.unfold(1, self.kernel, self.stride)?.narrow(1, 0, self.positions())?;
        windows.permute((0, 4, 2, 1, 3))?.reshape((input.dim(0)?, self.taps(), ()))
    }

    /// Checks a convolution's shapes, and returns its lanes, filters and batch.
    pub(super) fn check_dims(
        self,
        weights: &Tensor,
        input: &Tensor,
        output: &Tensor,
    ) -> Result<(usize, usize, usize)> {
        let (lanes, _, batch) = get_activation_dims(input)?;
        let filters = weights.dim(1)?;
        check_shapes(
            "conv1d",
            &[
                (weights, &[lanes, filters, self.taps()]),
                (input, &[lanes, self.length * self.channels, batch]),
                (output, &[lanes, self.positions() * filters, batch]),
            ],
        )?;
        Ok((lanes, filters, batch))
    }
}

impl Kernels {
    pub(super) fn conv1d(
        &self,
        window: Window,
        weights: &Tensor,
        bias: &Tensor,
        input: &Tensor,
        output: &Tensor,
    ) -> Result<()> {
        let (lanes, filters, batch) = window.check_dims(weights, input, output)?;
        check_shapes("conv1d", &[(bias, &[lanes, filters])])?;
        match self.backend {
            Backend::Reference | Backend::Cuda(_) => {
                let responses =
                    weights.matmul(&window.unfold(input)?)?.reshape((lanes, filters, (), batch))?;
                assign(output, &responses.transpose(1, 2)?.broadcast_add(&broadcast_channels(bias)?)?)
            }
            Backend::Cpu(set) => {
                fused!(set, lanes, [weights, bias, input] -> [output], |simd| {
                    for (position, output) in output.chunks_exact_mut(filters * batch).enumerate() {
                        let (taps, feature) = window.inside(position);
                        let input = &input[feature * batch..][..taps.len() * batch];
                        affine(simd, &weights[taps.start..], window.taps(), bias, input, output, batch);
                    }
                })
            }
        }
    }

    pub(super) fn conv1d_weight_gradient(
        &self,
        window: Window,
        input: &Tensor,
        gradient: &Tensor,
        result: &Tensor,
    ) -> Result<()> {
        let (lanes, filters, batch) = window.check_dims(result, input, gradient)?;
        match self.backend {
            Backend::Reference | Backend::Cuda(_) => {
                let by_filter =
                    split_channels(gradient, filters)?.transpose(1, 2)?.reshape((lanes, filters, ()))?;
                assign(result, &by_filter.matmul(&window.unfold(input)?.t()?)?)
            }
            Backend::Cpu(set) => {
                fused!(set, lanes, [input, gradient] -> [result], |simd| {
                    weight_gradient(simd, window, input, gradient, result, batch)
                })
            }
        }
    }
}

#[inline(always)]
fn weight_gradient<S: Simd>(
    simd: S,
    window: Window,
    input: &[f32],
    gradient: &[f32],
    result: &mut [f32],
    batch: usize,
) {
    const ZEROS: [f32; super::BATCH_MULTIPLE] = [0.0; super::BATCH_MULTIPLE];
    let (taps, filters) = (window.taps(), result.len() / window.taps());
    for first_filter in (0..filters).step_by(DOT_LEFT) {
        for first_tap in (0..taps).step_by(DOT_RIGHT) {
            let tile_filters: [usize; DOT_LEFT] = get_row_indices(first_filter, filters);
            let tile_taps: [usize; DOT_RIGHT] = get_row_indices(first_tap, taps);
            let mut sums = [[Vector::splat(simd, 0.0); DOT_RIGHT]; DOT_LEFT];
            for (position, gradient) in gradient.chunks_exact(filters * batch).enumerate() {
                let (inside, feature) = window.inside(position);
                for column in (0..batch).step_by(ZEROS.len()) {
                    let left = each(|at| &gradient[tile_filters[at] * batch + column..][..ZEROS.len()]);
                    let right = each(|at| match inside.contains(&tile_taps[at]) {
                        true => {
                            &input[(feature + tile_taps[at] - inside.start) * batch + column..][..ZEROS.len()]
                        }
                        false => &ZEROS,
                    });
                    dot_products(simd, &mut sums, left, right);
                }
            }
            for (sums, filter) in sums.into_iter().zip(tile_filters) {
                for (sum, tap) in sums.into_iter().zip(tile_taps) {
                    result[filter * taps + tap] = sum.sum();
                }
            }
        }
    }
}
