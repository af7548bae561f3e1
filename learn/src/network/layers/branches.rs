use arbora_kernels::{Branch, Kernels, Step, Window};
use candle_core::{Result, Tensor};

use super::derive_salt;
use super::norm::create_norm;
use crate::network::parameters::Initializer;
use crate::network::{Builder, Layer};

/// Parallel convolutions of the data, each with its own noise, ReLU, batch normalization and pool. Their outputs are
/// joined end to end, and followed by a noisy copy of the data.
pub struct Branches {
    kernels: Kernels,
    state: arbora_kernels::Branches,
    output: Tensor,
}

impl Branches {
    /// `shapes` has each branch's window and filter count. `noise` is a standard deviation.
    pub fn new(
        builder: &mut Builder,
        input_count: usize,
        shapes: &[(Window, usize)],
        noise: f32,
    ) -> crate::Result<Self> {
        let mut branches = Vec::new();
        for (number, &(window, filter_count)) in (1..).zip(shapes) {
            let name = &format!("branch{number}");
            let initializer =
                Initializer::Glorot { fan_sum: window.kernel * (window.channels + filter_count) };
            let response_count = window.positions() * filter_count;
            branches.push(Branch {
                window,
                noise_salt: derive_salt(name),
                weights: builder.create_parameter(
                    name,
                    "weight",
                    &[filter_count, window.taps()],
                    initializer,
                )?,
                bias: builder.create_parameter(name, "bias", &[filter_count], Initializer::Constant(0.0))?,
                norm: create_norm(builder, name, filter_count)?,
                noisy_input: builder.create_activation(input_count)?,
                responses: builder.create_activation(response_count)?,
                rectified: builder.create_activation(response_count)?,
                normalized: builder.create_activation(response_count)?,
                pooled: builder.create_activation(window.positions() / 2 * filter_count)?,
            });
        }
        let shortcut = builder.create_activation(input_count)?;
        let state =
            arbora_kernels::Branches { branches, noise, shortcut_salt: derive_salt("shortcut"), shortcut };
        let output = builder.create_activation(state.count_learned_features()? + input_count)?;
        Ok(Self { kernels: builder.kernels.clone(), state, output })
    }

    /// The number of leading output features that need a gradient.
    pub fn count_learned_features(&self) -> Result<usize> {
        self.state.count_learned_features()
    }
}

impl Layer for Branches {
    fn forward(&self, input: &Tensor, step: Option<&Step>) -> Result<()> {
        self.kernels.branches_forward(&self.state, step, input, &self.output)
    }

    fn output(&self) -> &Tensor {
        &self.output
    }

    fn backward(&self, _: &Tensor, gradient: &Tensor, step: &Step) -> Result<Option<Tensor>> {
        self.kernels.branches_backward(&self.state, step, gradient)?;
        Ok(None)
    }
}
