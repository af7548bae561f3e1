//! Allocates the buffers and parameters of one network, within limits.

use arbora_kernels::{BATCH_MULTIPLE, Kernels, OptimizerState, Parameter};
use candle_core::Tensor;

use super::Optimizer;
use super::parameters::{Initializer, Parameters};
use crate::recipe::MAX_VALUES;
use crate::{Error, Result};

/// Weights and activations together: 8 GiB, which VGG-16 needs for 32 images of 224 pixels.
const MAX_VALUES_PER_LANE: usize = 1 << 31;

pub struct Builder {
    pub kernels: Kernels,
    pub(super) parameters: Parameters,
    lane_count: usize,
    padded_batch_size: usize,
    optimizer: Option<Optimizer>,
    values_per_lane: usize,
    parameter_values_per_lane: usize,
    #[cfg(test)]
    pub(super) learned: Vec<Parameter>,
}

impl Builder {
    /// Without an `optimizer`, the network serves only for inference.
    pub fn new(
        kernels: &Kernels,
        lane_count: usize,
        batch_size: usize,
        optimizer: Option<Optimizer>,
    ) -> Self {
        Self {
            kernels: kernels.clone(),
            parameters: Parameters::new(kernels),
            lane_count,
            padded_batch_size: batch_size.next_multiple_of(BATCH_MULTIPLE),
            optimizer,
            values_per_lane: 0,
            parameter_values_per_lane: 0,
            #[cfg(test)]
            learned: Vec::new(),
        }
    }

    pub fn create_activation(&mut self, feature_count: usize) -> Result<Tensor> {
        self.create_buffer(&[feature_count, self.padded_batch_size])
    }

    /// Zeros of shape `dims` in each lane.
    pub fn create_buffer(&mut self, dims: &[usize]) -> Result<Tensor> {
        let count = dims.iter().fold(1, |count: usize, &dim| count.saturating_mul(dim));
        self.values_per_lane = self.values_per_lane.saturating_add(count);
        check_limit(count, MAX_VALUES)?;
        check_limit(self.values_per_lane, MAX_VALUES_PER_LANE)?;
        Ok(self.kernels.zeros([&[self.lane_count], dims].concat())?)
    }

    /// A tensor that is stored with the model as `layer.part`, but that no optimizer updates.
    pub fn create_state(
        &mut self,
        layer: &str,
        part: &str,
        dims: &[usize],
        initializer: Initializer,
    ) -> Result<Tensor> {
        let values = self.create_buffer(dims)?;
        self.parameter_values_per_lane += dims.iter().product::<usize>();
        check_limit(self.parameter_values_per_lane, MAX_VALUES)?;
        self.parameters.push(format!("{layer}.{part}"), initializer, values.clone());
        Ok(values)
    }

    pub fn create_parameter(
        &mut self,
        layer: &str,
        part: &str,
        dims: &[usize],
        initializer: Initializer,
    ) -> Result<Parameter> {
        let values = self.create_state(layer, part, dims, initializer)?;
        let create_moments = || self.kernels.zeros(values.shape());
        let state = match self.optimizer {
            None => OptimizerState::Frozen,
            Some(Optimizer::Nesterov) => OptimizerState::Nesterov { velocity: create_moments()? },
            Some(Optimizer::Adam | Optimizer::AdamW) => {
                OptimizerState::Adam { mean: create_moments()?, square: create_moments()? }
            }
        };
        let parameter = Parameter::new(values, state);
        #[cfg(test)]
        self.learned.push(parameter.clone());
        Ok(parameter)
    }
}

fn check_limit(values: usize, limit: usize) -> Result<()> {
    if values > limit { Err(Error::TooLarge { values, limit }) } else { Ok(()) }
}
