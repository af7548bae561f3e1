use arbora_kernels::{Kernels, RandomStream, Step};
use candle_core::{Result, Tensor};

use super::derive_salt;
use crate::network::{Builder, Layer};

pub struct Dropout {
    kernels: Kernels,
    salt: u32,
    probability: f32,
    output: Tensor,
    input_gradient: Tensor,
}

impl Dropout {
    pub fn new(
        builder: &mut Builder,
        name: &str,
        feature_count: usize,
        probability: f32,
    ) -> crate::Result<Self> {
        Ok(Self {
            kernels: builder.kernels.clone(),
            salt: derive_salt(name),
            probability,
            output: builder.create_activation(feature_count)?,
            input_gradient: builder.create_activation(feature_count)?,
        })
    }

    fn apply_dropout(&self, step: Option<&Step>, values: &Tensor, result: &Tensor) -> Result<()> {
        let stream = step.map(|step| RandomStream { keys: &step.keys, salt: self.salt });
        self.kernels.dropout(stream, self.probability, values, result)
    }
}

impl Layer for Dropout {
    fn forward(&self, input: &Tensor, step: Option<&Step>) -> Result<()> {
        self.apply_dropout(step, input, &self.output)
    }

    fn output(&self) -> &Tensor {
        &self.output
    }

    fn backward(&self, _: &Tensor, gradient: &Tensor, step: &Step) -> Result<Option<Tensor>> {
        self.apply_dropout(Some(step), gradient, &self.input_gradient)?;
        Ok(Some(self.input_gradient.clone()))
    }
}
