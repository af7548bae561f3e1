//! Batch normalization of each channel, over its positions and the batch's real rows.

use candle_core::{Result, Tensor};

use super::channels::{GROUP_SIZE, VectorIndex, groups};
use super::get_lane_dims;
use super::{broadcast_channels, get_activation_dims, split_channels};
use crate::cuda::Grid;
use crate::memory::{assign, check_shapes, fused};
use crate::simd::tile::each;
use crate::simd::{Vector, nth};
use crate::{Backend, Kernels};

/// `(input - mean) / √(variance + epsilon) · gain`. Each tensor is `[lanes, channels]`.
#[derive(Clone, Copy)]
pub struct Normalization<'a> {
    pub mean: &'a Tensor,
    pub variance: &'a Tensor,
    pub gain: &'a Tensor,
    pub epsilon: f32,
}

impl Normalization<'_> {
    /// Checks the shapes, and returns the lanes, channels and batch.
    fn dims(self, input: &Tensor, output: &Tensor) -> Result<(usize, usize, usize)> {
        let (lanes, _, batch) = get_activation_dims(input)?;
        let each = [lanes, self.gain.dim(1)?];
        check_shapes("normalize", &[(self.mean, &each), (self.variance, &each), (output, input.dims())])?;
        Ok((lanes, each[1], batch))
    }

    /// The standardized input by channel, and the reciprocal of the deviation.
    fn standardize(self, input: &Tensor) -> Result<(Tensor, Tensor)> {
        let scale = broadcast_channels(&(self.variance + f64::from(self.epsilon))?.sqrt()?.recip()?)?;
        let centered =
            split_channels(input, self.gain.dim(1)?)?.broadcast_sub(&broadcast_channels(self.mean)?)?;
        Ok((centered.broadcast_mul(&scale)?, scale))
    }
}

impl Kernels {
    /// Each channel's mean and variance. Both are 0 in a lane without rows.
    pub(super) fn compute_batch_statistics(
        &self,
        input: &Tensor,
        mask: &Tensor,
        mean: &Tensor,
        variance: &Tensor,
    ) -> Result<()> {
        let (lanes, features, batch) = get_activation_dims(input)?;
        let channels = mean.dim(1)?;
        check_shapes("compute_batch_statistics", &[(mask, &[lanes, batch]), (variance, &[lanes, channels])])?;
        match self.backend {
            Backend::Reference | Backend::Cuda(_) => {
                let input = split_channels(input, channels)?;
                let center = masked_mean(&input, mask)?;
                assign(variance, &masked_mean(&input.broadcast_sub(&center)?.sqr()?, mask)?)?;
                assign(mean, &center)
            }
            Backend::Cpu(set) => {
                fused!(set, lanes, [input, mask] -> [mean, variance], |simd| {
                    let inverse_count = get_inverse_count(mask, features / channels);
                    for group in groups(simd, channels, batch, input.len()) {
                        let means = group.sums(|VectorIndex { at, row, .. }| nth(simd, input, at) * nth(simd, mask, row));
                        let means: [_; GROUP_SIZE] = each(|member| means[member] * inverse_count);
                        let squares = group.sums(|VectorIndex { at, row, member }| {
                            let offset = (nth(simd, input, at) - Vector::splat(simd, means[member])) * nth(simd, mask, row);
                            offset * offset
                        });
                        group.set(mean, means);
                        group.set(variance, each(|member| squares[member] * inverse_count));
                    }
                })
            }
        }
    }

    /// Moves `running` towards `latest` at each lane's rate. `rates` is `[lanes, 1]`.
    pub(super) fn update_running_statistic(
        &self,
        running: &Tensor,
        latest: &Tensor,
        rates: &Tensor,
    ) -> Result<()> {
        let lanes = running.dim(0)?;
        check_shapes("track", &[(latest, running.dims()), (rates, &[lanes, 1])])?;
        match self.backend {
            Backend::Reference | Backend::Cuda(_) => {
                assign(running, &((latest - running)?.broadcast_mul(rates)? + running)?)
            }
            Backend::Cpu(set) => {
                fused!(set, lanes, [latest, rates] -> [running], |_| {
                    for (running, latest) in running.iter_mut().zip(latest) {
                        *running += rates[0] * (latest - *running);
                    }
                })
            }
        }
    }

    pub fn normalize(
        &self,
        norm: Normalization,
        shift: &Tensor,
        input: &Tensor,
        output: &Tensor,
    ) -> Result<()> {
        let (lanes, channels, batch) = norm.dims(input, output)?;
        check_shapes("normalize", &[(shift, &[lanes, channels])])?;
        let Normalization { mean, variance, gain, epsilon } = norm;
        match self.backend {
            Backend::Reference => {
                let scaled = norm.standardize(input)?.0.broadcast_mul(&broadcast_channels(gain)?)?;
                assign(output, &scaled.broadcast_add(&broadcast_channels(shift)?)?)
            }
            Backend::Cpu(set) => {
                fused!(set, lanes, [mean, variance, gain, shift, input] -> [output], |simd| {
                    for group in groups(simd, channels, batch, input.len()) {
                        let (mean, variance, gain, shift) = (group.get(mean), group.get(variance), group.get(gain), group.get(shift));
                        let scale: [_; GROUP_SIZE] = each(|member| gain[member] / (variance[member] + epsilon).sqrt());
                        group.update(output, |VectorIndex { at, member, .. }, _| {
                            let centered = nth(simd, input, at) - Vector::splat(simd, mean[member]);
                            centered.mul_add(Vector::splat(simd, scale[member]), Vector::splat(simd, shift[member]))
                        });
                    }
                })
            }
            Backend::Cuda(ref cuda) => {
                let (_, value_count) = get_lane_dims(input)?;
                cuda.launch(
                    "normalize",
                    Grid::per_value(value_count, lanes),
                    &[mean, variance, gain, shift, &epsilon, input, output, &channels, &value_count, &batch],
                )
            }
        }
    }

    /// Carries `gradient`, which is 0 on padding, back through a normalization by the batch's own moments,
    /// in place, and finds the gradients of the gain and the shift.
    pub(super) fn normalize_backward(
        &self,
        norm: Normalization,
        input: &Tensor,
        mask: &Tensor,
        gradient: &Tensor,
        [gain_gradient, shift_gradient]: [&Tensor; 2],
    ) -> Result<()> {
        let (lanes, channels, batch) = norm.dims(input, gradient)?;
        let own = [lanes, channels];
        check_shapes(
            "normalize_backward",
            &[(mask, &[lanes, batch]), (gain_gradient, &own), (shift_gradient, &own)],
        )?;
        let Normalization { mean, variance, gain, epsilon } = norm;
        match self.backend {
            Backend::Reference | Backend::Cuda(_) => {
                let (standard, scale) = norm.standardize(input)?;
                let upstream = split_channels(gradient, channels)?;
                let aligned = (&upstream * &standard)?;
                assign(gain_gradient, &aligned.sum(3)?.sum(1)?)?;
                assign(shift_gradient, &upstream.sum(3)?.sum(1)?)?;
                let projection = standard.broadcast_mul(&masked_mean(&aligned, mask)?)?;
                let rest = (upstream.broadcast_sub(&masked_mean(&upstream, mask)?)? - projection)?;
                let scaled = rest.broadcast_mul(&(scale * broadcast_channels(gain)?)?)?;
                assign(gradient, &scaled.broadcast_mul(&per_row(mask)?)?)
            }
            Backend::Cpu(set) => {
                fused!(set, lanes, [mean, variance, gain, input, mask] -> [gradient, gain_gradient, shift_gradient], |simd| {
                    let inverse_count = get_inverse_count(mask, input.len() / batch / channels);
                    for group in groups(simd, channels, batch, input.len()) {
                        let (mean, variance, gain) = (group.get(mean), group.get(variance), group.get(gain));
                        let scale: [_; GROUP_SIZE] = each(|member| (variance[member] + epsilon).sqrt().recip());
                        let total = group.sums(|vector_index| nth(simd, gradient, vector_index.at));
                        let aligned = group.sums(|VectorIndex { at, member, .. }| {
                            nth(simd, gradient, at) * (nth(simd, input, at) - Vector::splat(simd, mean[member]))
                        });
                        let aligned: [_; GROUP_SIZE] = each(|member| aligned[member] * scale[member]);
                        group.update(gradient, |VectorIndex { at, row, member }, upstream| {
                            let centered = nth(simd, input, at) - Vector::splat(simd, mean[member]);
                            let slope = Vector::splat(simd, aligned[member] * inverse_count * scale[member]);
                            let rest = upstream - centered.mul_add(slope, Vector::splat(simd, total[member] * inverse_count));
                            rest * Vector::splat(simd, gain[member] * scale[member]) * nth(simd, mask, row)
                        });
                        group.set(shift_gradient, total);
                        group.set(gain_gradient, aligned);
                    }
                })
            }
        }
    }
}

/// The weight of one value in a mean over the real rows at all positions.
#[inline(always)]
fn get_inverse_count(mask: &[f32], positions: usize) -> f32 {
    (mask.iter().sum::<f32>().max(1.0) * positions as f32).recip()
}

/// A mask, shaped to broadcast against [`split_channels`].
fn per_row(mask: &Tensor) -> Result<Tensor> {
    mask.unsqueeze(1)?.unsqueeze(1)
}

/// The mean of `[lanes, positions, channels, batch]` over positions and real rows, keeping all four axes.
fn masked_mean(values: &Tensor, mask: &Tensor) -> Result<Tensor> {
    let mask = per_row(mask)?;
    let rows = mask.sum_keepdim(3)?.maximum(1f32)?;
    values.broadcast_mul(&mask)?.sum_keepdim(3)?.mean_keepdim(1)?.broadcast_div(&rows)
}
