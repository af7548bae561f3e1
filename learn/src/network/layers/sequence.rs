use arbora_kernels::Step;
use candle_core::{Result, Tensor};

use crate::network::Layer;

/// One or more layers, each of which reads the output of the one before.
pub struct Sequence {
    layers: Vec<Box<dyn Layer>>,
    output: Tensor,
}

impl Sequence {
    pub fn of(first: impl Layer + 'static) -> Self {
        Self { output: first.output().clone(), layers: vec![Box::new(first)] }
    }

    pub fn then(mut self, next: impl Layer + 'static) -> Self {
        self.output = next.output().clone();
        self.layers.push(Box::new(next));
        self
    }

    pub fn feature_count(&self) -> Result<usize> {
        self.output.dim(1)
    }

    fn get_layer_input<'a>(&'a self, index: usize, input: &'a Tensor) -> &'a Tensor {
        index.checked_sub(1).map_or(input, |previous| self.layers[previous].output())
    }
}

impl Layer for Sequence {
    fn forward(&self, input: &Tensor, step: Option<&Step>) -> Result<()> {
        for (index, layer) in self.layers.iter().enumerate() {
            layer.forward(self.get_layer_input(index, input), step)?;
        }
        Ok(())
    }

    fn output(&self) -> &Tensor {
        &self.output
    }

    fn backward(&self, input: &Tensor, gradient: &Tensor, step: &Step) -> Result<Option<Tensor>> {
        let mut gradient = gradient.clone();
        for (index, layer) in self.layers.iter().enumerate().rev() {
            match layer.backward(self.get_layer_input(index, input), &gradient, step)? {
                Some(input_gradient) => gradient = input_gradient,
                None => return Ok(None),
            }
        }
        Ok(Some(gradient))
    }

    fn is_capturable(&self) -> bool {
        self.layers.iter().all(|layer| layer.is_capturable())
    }
}
