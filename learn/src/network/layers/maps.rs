//! Layers over two-dimensional maps.

use arbora_kernels::{Kernels, Parameter, Stencil, Step};
use candle_core::{Result, Tensor};
use serde::{Deserialize, Serialize};

use crate::network::parameters::Initializer;
use crate::network::{Builder, Layer};

pub struct Conv2d {
    kernels: Kernels,
    stencil: Stencil,
    weights: Parameter,
    bias: Parameter,
    output: Tensor,
    backward: Option<Conv2dBackward>,
}

/// The gradient of the input is itself a convolution.
struct Conv2dBackward {
    stencil: Stencil,
    no_bias: Tensor,
    input_gradient: Tensor,
}

impl Conv2d {
    /// A convolution of the data itself, which needs no gradient.
    pub fn new(
        builder: &mut Builder,
        name: &str,
        stencil: Stencil,
        channels: usize,
        filters: usize,
    ) -> crate::Result<Self> {
        let depth = stencil.taps() * channels;
        Ok(Self {
            kernels: builder.kernels.clone(),
            // Counting only the fan-in gives He initialization, which keeps deep rectified signals alive.
            weights: builder.create_parameter(
                name,
                "weight",
                &[filters, depth],
                Initializer::Glorot { fan_sum: depth },
            )?,
            bias: builder.create_parameter(name, "bias", &[filters], Initializer::Constant(0.0))?,
            output: builder.create_activation(stencil.outputs() * filters)?,
            stencil,
            backward: None,
        })
    }

    /// For a convolution that follows layers that learn.
    pub fn with_input_gradient(self, builder: &mut Builder) -> crate::Result<Self> {
        let (stencil, channels) =
            (self.stencil.reversed(), self.weights.values.dim(2)? / self.stencil.taps());
        let input_gradient = builder.create_activation(stencil.outputs() * channels)?;
        Ok(Self {
            backward: Some(Conv2dBackward {
                stencil,
                no_bias: builder.create_buffer(&[channels])?,
                input_gradient,
            }),
            ..self
        })
    }
}

impl Layer for Conv2d {
    fn forward(&self, input: &Tensor, _: Option<&Step>) -> Result<()> {
        self.kernels.conv2d(&self.stencil, &self.weights.values, &self.bias.values, input, &self.output)
    }

    fn output(&self) -> &Tensor {
        &self.output
    }

    fn backward(&self, input: &Tensor, gradient: &Tensor, step: &Step) -> Result<Option<Tensor>> {
        // This comes before the weights are updated.
        if let Some(Conv2dBackward { stencil, no_bias, input_gradient }) = &self.backward {
            let (lanes, filters, _) = self.weights.values.dims3()?;
            let by_tap = self.weights.values.reshape((lanes, filters, stencil.taps(), ()))?;
            let swapped = by_tap.transpose(1, 3)?.contiguous()?.flatten_from(2)?;
            self.kernels.conv2d(stencil, &swapped, no_bias, gradient, input_gradient)?;
        }
        let Self { kernels, stencil, weights, bias, .. } = self;
        let settings = &step.optimizer_settings;
        kernels.update_parameter(weights, settings, |result| {
            kernels.conv2d_weight_gradient(stencil, input, gradient, result)
        })?;
        kernels.update_parameter(bias, settings, |result| kernels.sum_channels(gradient, result))?;
        Ok(self.backward.as_ref().map(|backward| backward.input_gradient.clone()))
    }

    /// The backward pass allocates the transposed weights, and partial sums.
    fn is_capturable(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pooling {
    Max,
    Average,
}

pub struct Pool2d {
    kernels: Kernels,
    stencil: Stencil,
    reversed: Stencil,
    /// Only a max pool has these.
    argmax: Option<Tensor>,
    output: Tensor,
    input_gradient: Tensor,
}

impl Pool2d {
    pub fn new(
        builder: &mut Builder,
        stencil: Stencil,
        channels: usize,
        pooling: Pooling,
    ) -> crate::Result<Self> {
        let (reversed, features) = (stencil.reversed(), stencil.outputs() * channels);
        Ok(Self {
            kernels: builder.kernels.clone(),
            argmax: (pooling == Pooling::Max).then(|| builder.create_activation(features)).transpose()?,
            output: builder.create_activation(features)?,
            input_gradient: builder.create_activation(reversed.outputs() * channels)?,
            stencil,
            reversed,
        })
    }
}

impl Layer for Pool2d {
    fn forward(&self, input: &Tensor, _: Option<&Step>) -> Result<()> {
        match &self.argmax {
            Some(argmax) => self.kernels.max_pool(&self.stencil, input, &self.output, argmax),
            None => self.kernels.average_pool(&self.stencil, input, &self.output),
        }
    }

    fn output(&self) -> &Tensor {
        &self.output
    }

    fn backward(&self, _: &Tensor, gradient: &Tensor, _: &Step) -> Result<Option<Tensor>> {
        match &self.argmax {
            Some(argmax) => {
                self.kernels.max_pool_backward(&self.reversed, argmax, gradient, &self.input_gradient)?
            }
            None => self.kernels.average_pool(&self.reversed, gradient, &self.input_gradient)?,
        }
        Ok(Some(self.input_gradient.clone()))
    }
}
