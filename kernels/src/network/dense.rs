//! Dense layers. Weights are `[lanes, outputs, inputs]`.

use candle_core::{Result, Tensor};
use pulp::Simd;

use super::channels::groups;
use super::update_rules::{AdamRule, NesterovRule};
use super::wide::is_wide;
use super::{OptimizerState, Parameter};
use super::{get_activation_dims, int8, split_channels};
use crate::cuda::{Grid, TILE_SIZE, TILE_THREADS};
use crate::memory::{LINE, assign, check_shapes, fused};
use crate::simd::tile::{self, Left, Singles, Tile, get_row_indices};
use crate::simd::{Vector, nth, prefetch};
use crate::{Backend, Kernels};

/// How many rows of weights a transposed product takes at a time.
const PANEL: usize = 64;

impl Kernels {
    /// `output = weights · input + bias`.
    pub fn dense(&self, weights: &Tensor, bias: &Tensor, input: &Tensor, output: &Tensor) -> Result<()> {
        let (lanes, inputs, batch) = get_activation_dims(input)?;
        let outputs = output.dim(1)?;
        check_shapes(
            "dense",
            &[
                (weights, &[lanes, outputs, inputs]),
                (bias, &[lanes, outputs]),
                (output, &[lanes, outputs, batch]),
            ],
        )?;
        match self.backend {
            Backend::Reference => assign(output, &weights.matmul(input)?.broadcast_add(&bias.unsqueeze(2)?)?),
            Backend::Cpu(set) => {
                if let Some(integers) = self.int8_for(inputs, outputs) {
                    return fused!(set, lanes, [weights, bias, input] -> [output], |_| {
                        int8::affine(integers, [weights, bias, input], output, batch)
                    });
                }
                if is_wide(inputs) {
                    return fused!(set, lanes, [weights, bias, input] -> [output], |_| {
                        self.wide_affine(set, [weights, bias, input], output, batch)
                    });
                }
                fused!(set, lanes, [weights, bias, input] -> [output], |simd| {
                    affine(simd, weights, inputs, bias, input, output, batch)
                })
            }
            Backend::Cuda(ref cuda) => {
                let grid = Grid::new([outputs.div_ceil(TILE_SIZE), lanes, batch / TILE_SIZE], TILE_THREADS);
                cuda.launch("dense_forward", grid, &[weights, bias, input, output, &inputs, &outputs, &batch])
            }
        }
    }

    /// Given the `gradient` of the output of [`Self::dense`], writes the gradient of as many leading inputs as
    /// `input_gradient` has, and then updates the parameters. Only the reference stores the weights' gradient.
    pub fn dense_backward(
        &self,
        [weights, bias]: [&Parameter; 2],
        settings: &Tensor,
        input: &Tensor,
        gradient: &Tensor,
        input_gradient: Option<&Tensor>,
    ) -> Result<()> {
        let (lanes, inputs, batch) = get_activation_dims(input)?;
        let outputs = gradient.dim(1)?;
        let gradient_count = input_gradient.map_or(Ok(0), |result| result.dim(1))?.min(inputs);
        check_shapes(
            "dense_backward",
            &[
                (&weights.values, &[lanes, outputs, inputs]),
                (&bias.values, &[lanes, outputs]),
                (gradient, &[lanes, outputs, batch]),
            ],
        )?;
        input_gradient.map_or(Ok(()), |result| {
            check_shapes("dense_backward", &[(result, &[lanes, gradient_count, batch])])
        })?;
        weights.check_trainable(settings)?;
        bias.check_trainable(settings)?;
        match self.backend {
            Backend::Reference | Backend::Cpu(_) => {
                if let Some(input_gradient) = input_gradient {
                    self.dense_input_gradient(&weights.values, gradient, input_gradient)?;
                }
                self.update_dense_weights(weights, settings, gradient, input)?;
                self.update_parameter(bias, settings, |result| self.sum_channels(gradient, result))
            }
            Backend::Cuda(ref cuda) => {
                let name = match (&weights.state, batch) {
                    (OptimizerState::Adam { .. }, TILE_SIZE) => "dense_backward_adam_32",
                    (OptimizerState::Adam { .. }, _) => "dense_backward_adam",
                    (_, TILE_SIZE) => "dense_backward_nesterov_32",
                    _ => "dense_backward_nesterov",
                };
                cuda.launch(
                    name,
                    Grid::new([inputs.div_ceil(TILE_SIZE), lanes, 1], TILE_THREADS),
                    &[
                        weights,
                        bias,
                        settings,
                        input,
                        gradient,
                        &input_gradient,
                        &inputs,
                        &gradient_count,
                        &outputs,
                        &batch,
                    ],
                )
            }
        }
    }

    /// Takes a step along `gradient · inputᵀ`.
    fn update_dense_weights(
        &self,
        parameter: &Parameter,
        settings: &Tensor,
        gradient: &Tensor,
        input: &Tensor,
    ) -> Result<()> {
        let (lanes, _, batch) = input.dims3()?;
        let weights = &parameter.values;
        match (&self.backend, &parameter.state) {
            (&Backend::Cpu(set), OptimizerState::Nesterov { velocity }) => {
                fused!(set, lanes, [gradient, input, settings] -> [weights, velocity], |_| {
                    let rules = |_| std::iter::repeat_with(|| NesterovRule::new(settings));
                    self.update_from_product(set, rules, [gradient, input], [weights, velocity], batch)
                })
            }
            (&Backend::Cpu(set), OptimizerState::Adam { mean, square }) => {
                fused!(set, lanes, [gradient, input, settings] -> [weights, mean, square], |_| {
                    self.update_from_product(
                        set,
                        move |len| square.chunks_mut(len).map(|square| AdamRule::new(settings, square)),
                        [gradient, input],
                        [weights, mean],
                        batch,
                    )
                })
            }
            _ => self.apply_gradient(parameter, settings, &gradient.matmul(&input.t()?)?),
        }
    }

    /// `input_gradient = weightsᵀ · gradient`, for as many leading inputs as `input_gradient` has.
    fn dense_input_gradient(
        &self,
        weights: &Tensor,
        gradient: &Tensor,
        input_gradient: &Tensor,
    ) -> Result<()> {
        let (lanes, outputs, batch) = gradient.dims3()?;
        let (inputs, requested) = (weights.dim(2)?, input_gradient.dim(1)?);
        match self.backend {
            Backend::Reference | Backend::Cuda(_) => {
                assign(input_gradient, &weights.t()?.matmul(gradient)?.narrow(1, 0, requested)?)
            }
            Backend::Cpu(set) => {
                if let Some(integers) = self.int8_for(inputs, outputs) {
                    return fused!(set, lanes, [weights, gradient] -> [input_gradient], |_| {
                        int8::transposed_product(integers, [weights, gradient], input_gradient, batch)
                    });
                }
                if is_wide(inputs) {
                    return fused!(set, lanes, [weights, gradient] -> [input_gradient], |_| {
                        self.wide_transposed_product(set, [weights, gradient], input_gradient, batch)
                    });
                }
                fused!(set, lanes, [weights, gradient] -> [input_gradient], |simd| {
                    transposed_product(simd, weights, inputs, gradient, input_gradient, batch)
                })
            }
        }
    }

    /// Sums `gradient` over positions and rows into `[lanes, channels]`.
    pub fn sum_channels(&self, gradient: &Tensor, sums: &Tensor) -> Result<()> {
        let (lanes, _, batch) = get_activation_dims(gradient)?;
        let channels = sums.dim(1)?;
        match self.backend {
            Backend::Reference => assign(sums, &split_channels(gradient, channels)?.sum(3)?.sum(1)?),
            Backend::Cpu(set) => {
                fused!(set, lanes, [gradient] -> [sums], |simd| {
                    for group in groups(simd, channels, batch, gradient.len()) {
                        group.set(sums, group.sums(|vector_index| nth(simd, gradient, vector_index.at)));
                    }
                })
            }
            Backend::Cuda(ref cuda) => {
                let positions = gradient.dim(1)? / channels;
                cuda.launch(
                    "sum_channels",
                    Grid::new([channels, lanes, 1], 512),
                    &[gradient, sums, &positions, &batch],
                )
            }
        }
    }
}

/// Multiplies `input` by as many columns of `weights` as it has rows. Rows of weights are `stride` apart.
#[inline(always)]
pub(super) fn affine<S: Simd>(
    simd: S,
    weights: &[f32],
    stride: usize,
    bias: &[f32],
    input: &[f32],
    output: &mut [f32],
    batch: usize,
) {
    let (outputs, depth) = (bias.len(), input.len() / batch);
    for first in (0..outputs).step_by(tile::rows::<S>()) {
        let left = Left { depth, ..Left::rows(weights, stride, first, outputs) };
        for column in (0..batch).step_by(tile::width::<S>()) {
            let mut tile = create_bias_tile(simd, bias, first);
            tile.add_product(left, &input[column..], batch);
            tile.store(&mut output[first * batch + column..], batch, outputs - first);
        }
    }
}

/// A tile whose rows hold the biases from `first` on.
#[inline(always)]
fn create_bias_tile<S: Simd>(simd: S, bias: &[f32], first: usize) -> Tile<S> {
    let mut tile = Tile::zero(simd);
    for (sums, row) in tile.sums.iter_mut().zip(get_row_indices::<{ tile::MAX_ROWS }>(first, bias.len())) {
        *sums = [Vector::splat(simd, bias[row]); 2];
    }
    tile
}

/// This product walks down the weights' columns, which hardware prefetchers do not predict. So it takes a panel of rows
/// at a time, and meanwhile fetches the columns ahead, or the first ones of the next panel.
#[inline(always)]
fn transposed_product<S: Simd>(
    simd: S,
    weights: &[f32],
    inputs: usize,
    gradient: &[f32],
    result: &mut [f32],
    batch: usize,
) {
    let (rows, requested) = (tile::rows::<S>(), result.len() / batch);
    result.fill(0.0);
    for (panel, gradient) in weights.chunks(PANEL * inputs).zip(gradient.chunks(PANEL * batch)) {
        for first in (0..requested).step_by(rows) {
            prefetch(result, (first + rows) * batch, rows * batch);
            let (starts, ahead) = (get_row_indices(first, requested), first + 2 * LINE);
            let left =
                Left { values: panel, starts, runs: &[0], depth: gradient.len() / batch, step: inputs };
            let prefetch_offset = if ahead < requested { ahead } else { panel.len() + ahead - requested };
            for column in (0..batch).step_by(tile::width::<S>()) {
                let mut tile = Tile::load(simd, &result[column..], batch, starts);
                let fetch = |k| prefetch(panel, prefetch_offset + k * inputs, 1);
                tile.add_product_by(Singles, left, &gradient[column..], batch, fetch);
                tile.store(&mut result[first * batch + column..], batch, requested - first);
            }
        }
    }
}
