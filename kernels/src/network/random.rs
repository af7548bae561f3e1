//! Noise and dropout from a counter, so that they are the same on every device and in every lane.
//!
//! The hash is a middle-square one, which only adds, multiplies and shifts: candle has no bitwise operations.

use std::f32::consts::TAU;

use candle_core::{DType, Result, Tensor};

use super::get_activation_dims;
use super::get_lane_dims;
use crate::cuda::Grid;
use crate::memory::{assign, check_shapes, fused};
use crate::simd::math;
use crate::{Backend, Kernels};

/// Like the halved factor of each square, it is below 2³¹ so that the reference's products fit in an `i64`.
const COUNTER_STEP: u32 = 0x61c8_8647;
const ROUNDS: usize = 3;
const UNIFORM_BITS: u32 = 24;

/// Names a sequence of random numbers in each lane.
#[derive(Clone, Copy)]
pub struct RandomStream<'a> {
    /// A random `u32` for each lane, new at each step.
    pub keys: &'a Tensor,
    /// A random number that tells one layer from another.
    pub salt: u32,
}

impl RandomStream<'_> {
    /// A uniform number in (0, 1] for each value of `like`, as `[lanes, values]`.
    fn sample_uniforms(self, kernels: &Kernels, like: &Tensor) -> Result<Tensor> {
        let shifted = |value: &Tensor, bits: u32| {
            value.broadcast_div(
                &Tensor::ones((), DType::I64, like.device())?.affine((1u64 << bits) as f64, 0.0)?,
            )
        };
        let wrapped = |value: Tensor| &value - shifted(&value, 32)?.affine((1u64 << 32) as f64, 0.0)?;

        let indices = kernels.get_index_tensor(like.elem_count() / like.dim(0)?)?.to_dtype(DType::I64)?;
        let keys = self.keys.to_dtype(DType::I64)?.unsqueeze(1)?.affine(1.0, self.salt.into())?;
        let counter = wrapped(indices.affine(COUNTER_STEP.into(), 0.0)?.broadcast_add(&keys)?)?;
        let mut hash = counter.clone();
        for _ in 0..ROUNDS {
            let swapped = wrapped((hash.affine(f64::from(1 << 16), 0.0)? + shifted(&hash, 16)?)?)?;
            hash = wrapped(((shifted(&swapped, 1)? * swapped)? + &counter)?)?;
        }
        let step = 0.5f64.powi(UNIFORM_BITS as i32);
        shifted(&hash, 32 - UNIFORM_BITS)?.to_dtype(DType::F32)?.affine(step, step)
    }
}

#[inline(always)]
fn sample_uniform(key: u32, index: u32) -> f32 {
    let counter = index.wrapping_mul(COUNTER_STEP).wrapping_add(key);
    let mut hash = counter;
    for _ in 0..ROUNDS {
        let swapped = hash.rotate_left(16);
        hash = (swapped >> 1).wrapping_mul(swapped).wrapping_add(counter);
    }
    ((hash >> (32 - UNIFORM_BITS)) as i32 + 1) as f32 / (1 << UNIFORM_BITS) as f32
}

impl Kernels {
    /// Adds Gaussian noise, made in pairs by the Box-Muller transform.
    pub(super) fn add_noise(
        &self,
        stream: RandomStream,
        deviation: f32,
        input: &Tensor,
        output: &Tensor,
    ) -> Result<()> {
        let (lanes, features, batch) = get_activation_dims(input)?;
        let RandomStream { keys, salt } = stream;
        check_shapes("add_noise", &[(keys, &[lanes]), (output, input.dims())])?;
        let half = features * batch / 2;
        match self.backend {
            Backend::Reference | Backend::Cuda(_) => {
                let uniforms = stream.sample_uniforms(self, input)?;
                let radius = ((uniforms.narrow(1, 0, half)?.log()? * -2.0)?.sqrt()? * f64::from(deviation))?;
                let angle = ((uniforms.narrow(1, half, half)? - 0.5)? * f64::from(TAU))?;
                let noise = Tensor::cat(&[(&radius * angle.sin()?)?, (radius * angle.cos()?)?], 1)?;
                assign(output, &(noise.reshape(input.shape())? + input)?)
            }
            Backend::Cpu(set) => {
                fused!(set, lanes, [keys: u32, input] -> [output], |_| {
                    let key = keys[0].wrapping_add(salt);
                    let (first_half, second_half) = output.split_at_mut(half);
                    let pairs = first_half.iter_mut().zip(second_half).zip(input.iter().zip(&input[half..]));
                    for (index, ((first_half, second_half), (first, second))) in pairs.enumerate() {
                        let radius = (-2.0 * math::ln(sample_uniform(key, index as u32))).sqrt() * deviation;
                        let (sine, cosine) = math::sin_cos((sample_uniform(key, (index + half) as u32) - 0.5) * TAU);
                        (*first_half, *second_half) = (first + radius * sine, second + radius * cosine);
                    }
                })
            }
        }
    }

    /// Zeroes each value with this `probability` and scales up the rest. With the same `stream`, it is its own backward
    /// pass. Without one, as in inference, it copies `input`.
    pub fn dropout(
        &self,
        stream: Option<RandomStream>,
        probability: f32,
        input: &Tensor,
        output: &Tensor,
    ) -> Result<()> {
        let (lanes, value_count) = get_lane_dims(input)?;
        check_shapes("dropout", &[(output, input.dims())])?;
        stream.map_or(Ok(()), |stream| check_shapes("dropout", &[(stream.keys, &[lanes])]))?;
        let scale = (1.0 - probability).recip();
        match (&self.backend, stream) {
            (Backend::Reference | Backend::Cpu(_), None) => output.slice_set(input, 0, 0),
            (Backend::Reference, Some(stream)) => {
                let is_kept = stream.sample_uniforms(self, input)?.reshape(input.shape())?.gt(probability)?;
                assign(output, &((is_kept.to_dtype(DType::F32)? * input)? * f64::from(scale))?)
            }
            (&Backend::Cpu(set), Some(RandomStream { keys, salt })) => {
                fused!(set, lanes, [keys: u32, input] -> [output], |_| {
                    let key = keys[0].wrapping_add(salt);
                    for (index, (output, &value)) in output.iter_mut().zip(input).enumerate() {
                        *output = if sample_uniform(key, index as u32) > probability { value * scale } else { 0.0 };
                    }
                })
            }
            (Backend::Cuda(cuda), _) => {
                let (keys, salt) = stream.map_or((None, 0), |stream| (Some(stream.keys), stream.salt));
                let grid = Grid::per_value(value_count, lanes);
                cuda.launch("apply_dropout", grid, &[&keys, &salt, &probability, input, output, &value_count])
            }
        }
    }
}
