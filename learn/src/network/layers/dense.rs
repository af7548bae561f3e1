use arbora_kernels::{Kernels, Parameter, Step};
use candle_core::{Result, Tensor};

use crate::network::parameters::Initializer;
use crate::network::{Builder, Layer};

pub struct Dense {
    kernels: Kernels,
    weights: Parameter,
    bias: Parameter,
    output: Tensor,
    input_gradient: Option<Tensor>,
}

impl Dense {
    /// Only the first `gradient_count` inputs get a gradient: the others come straight from the data.
    pub fn new(
        builder: &mut Builder,
        name: &str,
        input_count: usize,
        gradient_count: usize,
        output_count: usize,
    ) -> crate::Result<Self> {
        let initializer = Initializer::Glorot { fan_sum: input_count + output_count };
        Ok(Self {
            kernels: builder.kernels.clone(),
            weights: builder.create_parameter(name, "weight", &[output_count, input_count], initializer)?,
            bias: builder.create_parameter(name, "bias", &[output_count], Initializer::Constant(0.0))?,
            output: builder.create_activation(output_count)?,
            input_gradient: (gradient_count > 0)
                .then(|| builder.create_activation(gradient_count))
                .transpose()?,
        })
    }
}

impl Layer for Dense {
    fn forward(&self, input: &Tensor, _: Option<&Step>) -> Result<()> {
        self.kernels.dense(&self.weights.values, &self.bias.values, input, &self.output)
    }

    fn output(&self) -> &Tensor {
        &self.output
    }

    fn backward(&self, input: &Tensor, gradient: &Tensor, step: &Step) -> Result<Option<Tensor>> {
        let Self { kernels, weights, bias, input_gradient, .. } = self;
        kernels.dense_backward(
            [weights, bias],
            &step.optimizer_settings,
            input,
            gradient,
            input_gradient.as_ref(),
        )?;
        Ok(input_gradient.clone())
    }
}
