use arbora_kernels::{Kernels, Step};
use candle_core::{Result, Tensor};

use crate::network::{Builder, Layer};

pub struct Relu {
    kernels: Kernels,
    output: Tensor,
}

impl Relu {
    pub fn new(builder: &mut Builder, feature_count: usize) -> crate::Result<Self> {
        Ok(Self { kernels: builder.kernels.clone(), output: builder.create_activation(feature_count)? })
    }
}

impl Layer for Relu {
    fn forward(&self, input: &Tensor, _: Option<&Step>) -> Result<()> {
        self.kernels.relu(input, &self.output)
    }

    fn output(&self) -> &Tensor {
        &self.output
    }

    fn backward(&self, _: &Tensor, gradient: &Tensor, _: &Step) -> Result<Option<Tensor>> {
        self.kernels.relu_backward(&self.output, gradient)?;
        Ok(Some(gradient.clone()))
    }
}
