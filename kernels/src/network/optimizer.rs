//! Parameters, and the optimizers that update them: Nesterov momentum, Adam and AdamW.

use std::sync::OnceLock;

use bytemuck::{Pod, Zeroable};
use candle_core::{Result, Tensor, bail};

use super::descent::update_values;
use super::get_lane_dims;
use super::update_rules::{AdamRule, NesterovRule};
use crate::cuda::{Argument, Arguments, Grid};
use crate::memory::{assign, check_shapes, fused};
use crate::{Backend, Kernels};

/// One lane's settings for one step. `cuda/optimizer.cuh` has the same struct.
///
/// Both optimizers first add `weight_decay · value` to the gradient. Then:
///
/// - Nesterov: `velocity = momentum · velocity + gradient` and `value -= rate · (gradient + momentum · velocity)`.
/// - Adam: `mean` and `square` are moving averages with `momentum` and `square_momentum`, and
///   `value = weight_scale · value - rate · mean / (√square + epsilon)`. Bias correction is folded into `rate` and `epsilon`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct OptimizerSettings {
    pub rate: f32,
    pub momentum: f32,
    pub square_momentum: f32,
    pub epsilon: f32,
    pub weight_decay: f32,
    pub weight_scale: f32,
}

impl OptimizerSettings {
    /// The number of `f32` values in the struct.
    pub const LEN: usize = size_of::<Self>() / size_of::<f32>();
    /// With these and a gradient of zero, neither optimizer changes anything.
    pub const IDLE: Self = Self {
        rate: 0.0,
        momentum: 1.0,
        square_momentum: 1.0,
        epsilon: 1.0,
        weight_decay: 0.0,
        weight_scale: 1.0,
    };

    pub fn to_array(self) -> [f32; Self::LEN] {
        bytemuck::cast(self)
    }

    #[inline(always)]
    pub(super) fn from_slice(values: &[f32]) -> Self {
        bytemuck::cast_slice(values)[0]
    }
}

/// Each tensor has the shape of its parameter.
#[derive(Clone)]
pub enum OptimizerState {
    /// The parameter is used only for inference.
    Frozen,
    Nesterov {
        velocity: Tensor,
    },
    Adam {
        mean: Tensor,
        square: Tensor,
    },
}

/// A tensor that is learned, `[lanes, ..]`.
#[derive(Clone)]
pub struct Parameter {
    pub values: Tensor,
    pub state: OptimizerState,
    /// Allocated at first use, since fused kernels never store a gradient.
    gradient: OnceLock<Tensor>,
}

impl Parameter {
    pub fn new(values: Tensor, state: OptimizerState) -> Self {
        Self { values, state, gradient: OnceLock::new() }
    }

    /// The first and second moments, as far as the optimizer has them.
    pub(super) fn get_moments(&self) -> [Option<&Tensor>; 2] {
        match &self.state {
            OptimizerState::Frozen => [None, None],
            OptimizerState::Nesterov { velocity } => [Some(velocity), None],
            OptimizerState::Adam { mean, square } => [Some(mean), Some(square)],
        }
    }

    /// Fails unless a step with `settings` can update this parameter.
    pub(super) fn check_trainable(&self, settings: &Tensor) -> Result<()> {
        let [Some(first), second] = self.get_moments() else { bail!("a frozen parameter cannot be updated") };
        let dims = self.values.dims();
        let settings_dims = [self.values.dim(0)?, OptimizerSettings::LEN];
        check_shapes("update", &[(first, dims), (second.unwrap_or(first), dims), (settings, &settings_dims)])
    }
}

impl Argument for Parameter {
    fn encode(&self, arguments: &mut Arguments) -> Result<()> {
        let [first_moments, second_moments] = self.get_moments();
        arguments.push_struct(&[&self.values, &first_moments, &second_moments])
    }
}

impl Kernels {
    /// Has `compute_gradient` fill a buffer of the parameter's shape, and takes a step along it.
    /// `settings` is `[lanes, OptimizerSettings::LEN]`.
    pub fn update_parameter(
        &self,
        parameter: &Parameter,
        settings: &Tensor,
        compute_gradient: impl FnOnce(&Tensor) -> Result<()>,
    ) -> Result<()> {
        let gradient = self.get_gradient_buffer(parameter)?;
        compute_gradient(gradient)?;
        self.apply_gradient(parameter, settings, gradient)
    }

    pub(super) fn get_gradient_buffer<'a>(&self, parameter: &'a Parameter) -> Result<&'a Tensor> {
        match parameter.gradient.get() {
            Some(buffer) => Ok(buffer),
            None => self
                .allocate(parameter.values.shape())
                .map(|buffer| parameter.gradient.get_or_init(|| buffer)),
        }
    }

    pub(super) fn apply_gradient(
        &self,
        parameter: &Parameter,
        settings: &Tensor,
        gradient: &Tensor,
    ) -> Result<()> {
        let values = &parameter.values;
        parameter.check_trainable(settings)?;
        check_shapes("apply_gradient", &[(gradient, values.dims())])?;
        let (lanes, value_count) = get_lane_dims(values)?;
        match self.backend {
            Backend::Reference => apply_reference_step(parameter, settings, gradient),
            Backend::Cpu(set) => match &parameter.state {
                OptimizerState::Frozen => Ok(()),
                OptimizerState::Nesterov { velocity } => {
                    fused!(set, lanes, [gradient, settings] -> [values, velocity], |simd| {
                        update_values(simd, &mut NesterovRule::new(settings), gradient, values, velocity, 0)
                    })
                }
                OptimizerState::Adam { mean, square } => {
                    fused!(set, lanes, [gradient, settings] -> [values, mean, square], |simd| {
                        update_values(simd, &mut AdamRule::new(settings, square), gradient, values, mean, 0)
                    })
                }
            },
            Backend::Cuda(ref cuda) => {
                let grid = Grid::per_value(value_count, lanes);
                cuda.launch("update_parameter", grid, &[parameter, settings, gradient, &value_count])
            }
        }
    }
}

fn apply_reference_step(parameter: &Parameter, settings: &Tensor, gradient: &Tensor) -> Result<()> {
    let [rate, momentum, square_momentum, epsilon, weight_decay, weight_scale] =
        std::array::from_fn(|index| settings.narrow(1, index, 1));
    let values = parameter.values.flatten_from(1)?;
    let gradient = (gradient.flatten_from(1)? + values.broadcast_mul(&weight_decay?)?)?;
    match &parameter.state {
        OptimizerState::Frozen => Ok(()),
        OptimizerState::Nesterov { velocity } => {
            let momentum = momentum?;
            let new_velocity = (velocity.flatten_from(1)?.broadcast_mul(&momentum)? + &gradient)?;
            let change = (new_velocity.broadcast_mul(&momentum)? + gradient)?;
            assign(velocity, &new_velocity)?;
            assign(&parameter.values, &(values - change.broadcast_mul(&rate?)?)?)
        }
        OptimizerState::Adam { mean, square } => {
            let update_average = |average: &Tensor, momentum: Tensor, latest: &Tensor| {
                average.flatten_from(1)?.broadcast_mul(&momentum)?
                    + latest.broadcast_mul(&(1.0 - momentum)?)?
            };
            let new_mean = update_average(mean, momentum?, &gradient)?;
            let new_square = update_average(square, square_momentum?, &gradient.sqr()?)?;
            let change = (&new_mean / new_square.sqrt()?.broadcast_add(&epsilon?)?)?;
            assign(mean, &new_mean)?;
            assign(square, &new_square)?;
            assign(
                &parameter.values,
                &(values.broadcast_mul(&weight_scale?)? - change.broadcast_mul(&rate?)?)?,
            )
        }
    }
}
