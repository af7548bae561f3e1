//! Rectifiers, and pooling over pairs of positions.

use candle_core::{Result, Tensor};

use super::get_lane_dims;
use super::{get_activation_dims, split_channels};
use crate::cuda::Grid;
use crate::memory::{assign, check_shapes, fused};
use crate::simd::{Vector, vectors, vectors_mut};
use crate::{Backend, Kernels};

impl Kernels {
    pub fn relu(&self, input: &Tensor, output: &Tensor) -> Result<()> {
        check_shapes("relu", &[(output, input.dims())])?;
        match self.backend {
            Backend::Reference => assign(output, &input.relu()?),
            Backend::Cpu(set) => {
                fused!(set, 1, [input] -> [output], |_| {
                    for (output, &value) in output.iter_mut().zip(input) {
                        *output = if value < 0.0 { 0.0 } else { value };
                    }
                })
            }
            Backend::Cuda(ref cuda) => {
                let (lanes, value_count) = get_lane_dims(input)?;
                cuda.launch(
                    "relu_forward",
                    Grid::per_value(value_count, lanes),
                    &[input, output, &value_count],
                )
            }
        }
    }

    /// Backpropagates `gradient` through [`Self::relu`], in place, given that operation's output.
    pub fn relu_backward(&self, output: &Tensor, gradient: &Tensor) -> Result<()> {
        check_shapes("relu_backward", &[(gradient, output.dims())])?;
        match self.backend {
            Backend::Reference => {
                assign(gradient, &output.gt(0f32)?.where_cond(gradient, &gradient.zeros_like()?)?)
            }
            Backend::Cpu(set) => {
                fused!(set, 1, [output] -> [gradient], |_| {
                    // Written as a choice, this would become a masked store, which AMD's processors are slow at.
                    for (gradient, &value) in gradient.iter_mut().zip(output) {
                        *gradient *= f32::from(value > 0.0);
                    }
                })
            }
            Backend::Cuda(ref cuda) => {
                let (lanes, value_count) = get_lane_dims(output)?;
                cuda.launch(
                    "relu_backward",
                    Grid::per_value(value_count, lanes),
                    &[output, gradient, &value_count],
                )
            }
        }
    }

    /// A rectifier with a slope below zero for each feature.
    pub(super) fn prelu(&self, slopes: &Tensor, input: &Tensor, output: &Tensor) -> Result<()> {
        let (lanes, features, batch) = get_activation_dims(input)?;
        check_shapes("prelu", &[(slopes, &[lanes, features]), (output, input.dims())])?;
        match self.backend {
            Backend::Reference | Backend::Cuda(_) => assign(
                output,
                &input.gt(0f32)?.where_cond(input, &input.broadcast_mul(&slopes.unsqueeze(2)?)?)?,
            ),
            Backend::Cpu(set) => {
                fused!(set, lanes, [slopes, input] -> [output], |simd| {
                    let zero = Vector::splat(simd, 0.0);
                    for ((output, input), &slope) in output.chunks_exact_mut(batch).zip(input.chunks_exact(batch)).zip(slopes) {
                        for (output, value) in vectors_mut(simd, output).iter_mut().zip(vectors(simd, input)) {
                            *output = value.if_above(zero, value, value * Vector::splat(simd, slope)).raw;
                        }
                    }
                })
            }
        }
    }

    /// Backpropagates `gradient` through [`Self::prelu`], in place, and finds the slopes' gradient.
    pub(super) fn prelu_backward(
        &self,
        slopes: &Tensor,
        input: &Tensor,
        gradient: &Tensor,
        slope_gradient: &Tensor,
    ) -> Result<()> {
        let (lanes, features, batch) = get_activation_dims(input)?;
        check_shapes(
            "prelu_backward",
            &[(slopes, &[lanes, features]), (gradient, input.dims()), (slope_gradient, slopes.dims())],
        )?;
        match self.backend {
            Backend::Reference | Backend::Cuda(_) => {
                assign(slope_gradient, &(input.minimum(0f32)? * gradient)?.sum(2)?)?;
                let sloped = gradient.broadcast_mul(&slopes.unsqueeze(2)?)?;
                assign(gradient, &input.gt(0f32)?.where_cond(gradient, &sloped)?)
            }
            Backend::Cpu(set) => {
                fused!(set, lanes, [slopes, input] -> [gradient, slope_gradient], |simd| {
                    let zero = Vector::splat(simd, 0.0);
                    for (feature, (gradient, input)) in gradient.chunks_exact_mut(batch).zip(input.chunks_exact(batch)).enumerate() {
                        let (slope, mut total) = (Vector::splat(simd, slopes[feature]), zero);
                        for (slot, value) in vectors_mut(simd, gradient).iter_mut().zip(vectors(simd, input)) {
                            let gradient = Vector::new(simd, *slot);
                            total = value.min(zero).mul_add(gradient, total);
                            *slot = value.if_above(zero, gradient, gradient * slope).raw;
                        }
                        slope_gradient[feature] = total.sum();
                    }
                })
            }
        }
    }

    /// The larger of each pair of positions. An odd last position is dropped.
    pub(super) fn pool_pairs(&self, channels: usize, input: &Tensor, output: &Tensor) -> Result<()> {
        let (lanes, position_len) = check_pair_dims(channels, input, output)?;
        match self.backend {
            Backend::Reference | Backend::Cuda(_) => {
                let (first, second) = pairs(channels, input)?;
                assign(output, &first.maximum(&second)?)
            }
            Backend::Cpu(set) => {
                fused!(set, lanes, [input] -> [output], |_| {
                    for (output, pair) in output.chunks_exact_mut(position_len).zip(input.chunks_exact(2 * position_len)) {
                        for ((output, &first), &second) in output.iter_mut().zip(pair).zip(&pair[position_len..]) {
                            *output = if second > first { second } else { first };
                        }
                    }
                })
            }
        }
    }

    /// Routes each gradient of [`Self::pool_pairs`] to the larger position, the first on a tie.
    pub(super) fn pool_pairs_backward(
        &self,
        channels: usize,
        input: &Tensor,
        gradient: &Tensor,
        result: &Tensor,
    ) -> Result<()> {
        let (lanes, position_len) = check_pair_dims(channels, input, gradient)?;
        check_shapes("pool_pairs_backward", &[(result, input.dims())])?;
        match self.backend {
            Backend::Reference | Backend::Cuda(_) => {
                let (first, second) = pairs(channels, input)?;
                let (is_second_larger, gradient) = (second.gt(&first)?, split_channels(gradient, channels)?);
                let to_second = is_second_larger.where_cond(&gradient, &gradient.zeros_like()?)?;
                let paired = Tensor::stack(&[(gradient - &to_second)?, to_second], 2)?.flatten(1, 3)?;
                assign(result, &paired.pad_with_zeros(1, 0, input.dim(1)? - paired.dim(1)?)?)
            }
            Backend::Cpu(set) => {
                fused!(set, lanes, [input, gradient] -> [result], |_| {
                    let pairs = result.chunks_exact_mut(2 * position_len).zip(input.chunks_exact(2 * position_len));
                    for ((result, pair), gradient) in pairs.zip(gradient.chunks_exact(position_len)) {
                        let (to_first, to_second) = result.split_at_mut(position_len);
                        let (first, second) = pair.split_at(position_len);
                        for offset in 0..position_len {
                            let (is_second_larger, gradient) = (second[offset] > first[offset], gradient[offset]);
                            to_first[offset] = if is_second_larger { 0.0 } else { gradient };
                            to_second[offset] = if is_second_larger { gradient } else { 0.0 };
                        }
                    }
                    result[2 * gradient.len()..].fill(0.0);
                })
            }
        }
    }
}

/// Checks a pool's shapes, and returns its lanes and the number of values at one position.
fn check_pair_dims(channels: usize, input: &Tensor, pooled: &Tensor) -> Result<(usize, usize)> {
    let (lanes, features, batch) = get_activation_dims(input)?;
    check_shapes("pool_pairs", &[(pooled, &[lanes, features / channels / 2 * channels, batch])])?;
    Ok((lanes, channels * batch))
}

/// The first and the second position of every pair.
fn pairs(channels: usize, input: &Tensor) -> Result<(Tensor, Tensor)> {
    let pairs = split_channels(input, channels)?.unfold(1, 2, 2)?;
    Ok((pairs.get_on_dim(4, 0)?, pairs.get_on_dim(4, 1)?))
}
