//! The convnet's first stage: parallel convolutions of the data, joined end to end and followed by the data itself.

use candle_core::{Result, Tensor, bail};

use super::{BatchNorm, Parameter, RandomStream, Step, Window, get_activation_dims};
use crate::cuda::{Grid, Struct};
use crate::memory::check_shapes;
use crate::{Backend, Kernels};

/// `cuda/branches.cu` has the same constants.
const MAX_BRANCHES: usize = 16;
const FILTER_GROUP: usize = 4;
const THREADS: usize = 128;

/// Gaussian noise, convolution, ReLU, batch normalization, and a max pool of two positions.
pub struct Branch {
    pub window: Window,
    pub noise_salt: u32,
    /// `[lanes, filters, taps]`.
    pub weights: Parameter,
    pub bias: Parameter,
    pub norm: BatchNorm,
    /// This and the following are buffers for the output of each stage. The backward pass reuses `responses` and
    /// `pooled` for their gradients.
    pub noisy_input: Tensor,
    pub responses: Tensor,
    pub rectified: Tensor,
    pub normalized: Tensor,
    pub pooled: Tensor,
}

pub struct Branches {
    pub branches: Vec<Branch>,
    /// The standard deviation of the noise in training.
    pub noise: f32,
    pub shortcut_salt: u32,
    /// A buffer for the noisy input that ends the output.
    pub shortcut: Tensor,
}

/// As many branches as one launch takes.
struct LaunchGroup {
    branches: Vec<Struct>,
    grid: Grid,
}

impl Branch {
    fn check_dims(&self, input: &Tensor) -> Result<()> {
        let (lanes, filters, batch) = self.window.check_dims(&self.weights.values, input, &self.rectified)?;
        self.norm.check_dims(lanes, filters)?;
        check_shapes(
            "branch",
            &[
                (&self.bias.values, &[lanes, filters]),
                (&self.noisy_input, input.dims()),
                (&self.responses, self.rectified.dims()),
                (&self.pooled, &[lanes, self.window.positions() / 2 * filters, batch]),
            ],
        )
    }

    fn filter_count(&self) -> Result<usize> {
        self.bias.values.dim(1)
    }
}

impl Branches {
    /// The number of output features that come from the branches, before the shortcut.
    pub fn count_learned_features(&self) -> Result<usize> {
        self.branches.iter().map(|branch| branch.pooled.dim(1)).sum()
    }

    /// Each branch, with the index of its first feature in the output.
    fn list_with_offsets(&self) -> Result<Vec<(&Branch, usize)>> {
        let (mut listed, mut first_feature) = (Vec::with_capacity(self.branches.len()), 0);
        for branch in &self.branches {
            listed.push((branch, first_feature));
            first_feature += branch.pooled.dim(1)?;
        }
        Ok(listed)
    }

    fn group_launches(&self, lanes: usize) -> Result<Vec<LaunchGroup>> {
        let mut groups = Vec::new();
        for listed in self.list_with_offsets()?.chunks(MAX_BRANCHES) {
            let (mut branches, mut block_count) = (Vec::new(), 0);
            for (branch, first_feature) in listed {
                let (window, filters) = (branch.window, branch.filter_count()?);
                block_count += filters.div_ceil(FILTER_GROUP);
                branches.push(Struct::new(&[
                    &branch.weights,
                    &branch.bias,
                    &branch.norm,
                    &branch.noisy_input,
                    &branch.rectified,
                    &branch.responses,
                    &filters,
                    &window.taps(),
                    &window.positions(),
                    &(window.stride * window.channels),
                    &(window.padding().0 * window.channels),
                    first_feature,
                    &branch.noise_salt,
                ])?);
            }
            groups.push(LaunchGroup { branches, grid: Grid::new([block_count, lanes, 1], THREADS) });
        }
        Ok(groups)
    }
}

impl Kernels {
    /// Noise is added only in a training `step`.
    pub fn branches_forward(
        &self,
        layer: &Branches,
        step: Option<&Step>,
        input: &Tensor,
        output: &Tensor,
    ) -> Result<()> {
        let (lanes, inputs, batch) = get_activation_dims(input)?;
        let learned_count = layer.count_learned_features()?;
        let outputs = learned_count + inputs;
        check_shapes(
            "branches_forward",
            &[(output, &[lanes, outputs, batch]), (&layer.shortcut, input.dims())],
        )?;
        layer.branches.iter().try_for_each(|branch| branch.check_dims(input))?;
        step.map_or(Ok(()), |step| step.check_dims(input))?;
        match self.backend {
            Backend::Reference | Backend::Cpu(_) => {
                let add_noise = |salt, noisy_input: &Tensor| match step {
                    Some(Step { keys, .. }) => {
                        self.add_noise(RandomStream { keys, salt }, layer.noise, input, noisy_input)
                    }
                    None => noisy_input.slice_set(input, 0, 0),
                };
                for (branch, first_feature) in layer.list_with_offsets()? {
                    let Branch {
                        window,
                        weights,
                        bias,
                        noisy_input,
                        responses,
                        rectified,
                        normalized,
                        pooled,
                        ..
                    } = branch;
                    add_noise(branch.noise_salt, noisy_input)?;
                    self.conv1d(*window, &weights.values, &bias.values, noisy_input, responses)?;
                    self.relu(responses, rectified)?;
                    self.batch_norm(&branch.norm, None, step, rectified, normalized)?;
                    self.pool_pairs(branch.filter_count()?, normalized, pooled)?;
                    output.slice_set(pooled, 1, first_feature)?;
                }
                add_noise(layer.shortcut_salt, &layer.shortcut)?;
                output.slice_set(&layer.shortcut, 1, learned_count)
            }
            Backend::Cuda(ref cuda) => {
                let keys = step.map(|step| &step.keys);
                let (mask, rates) = step.map(|step| (&step.mask, &step.statistics_rates)).unzip();
                for (index, LaunchGroup { branches, grid }) in
                    layer.group_launches(lanes)?.into_iter().enumerate()
                {
                    let (branches, shortcut) = (&branches[..], (index == 0).then_some(output));
                    cuda.launch(
                        "add_branch_noise",
                        Grid::per_value(inputs * batch / 2, lanes).with_depth(branches.len() + 1),
                        &[
                            input,
                            &keys,
                            &layer.noise,
                            &(inputs * batch),
                            &shortcut,
                            &layer.shortcut_salt,
                            &(outputs * batch),
                            &branches,
                        ],
                    )?;
                    cuda.launch(
                        "branches_forward",
                        grid,
                        &[&mask, &rates, output, &inputs, &outputs, &batch, &branches],
                    )?;
                }
                Ok(())
            }
        }
    }

    /// Updates the branches after a forward pass of the same `step`. `gradient` covers at least their features.
    pub fn branches_backward(&self, layer: &Branches, step: &Step, gradient: &Tensor) -> Result<()> {
        let (lanes, gradient_count, batch) = get_activation_dims(gradient)?;
        let Step { mask, optimizer_settings: settings, .. } = step;
        if gradient_count < layer.count_learned_features()? {
            bail!("branches_backward: {gradient_count} gradients do not cover the branches");
        }
        step.check_dims(gradient)?;
        step.check_dims(&layer.shortcut)?;
        for branch in &layer.branches {
            branch.check_dims(&layer.shortcut)?;
            let parameters = [&branch.weights, &branch.bias, &branch.norm.gain, &branch.norm.shift];
            parameters.iter().try_for_each(|parameter| parameter.check_trainable(settings))?;
        }
        match self.backend {
            Backend::Reference | Backend::Cpu(_) => {
                for (branch, first_feature) in layer.list_with_offsets()? {
                    let (pooled_gradient, response_gradient) = (&branch.pooled, &branch.responses);
                    self.copy_features(gradient, first_feature, pooled_gradient)?;
                    self.pool_pairs_backward(
                        branch.filter_count()?,
                        &branch.normalized,
                        pooled_gradient,
                        response_gradient,
                    )?;
                    self.batch_norm_backward(&branch.norm, None, step, &branch.rectified, response_gradient)?;
                    self.relu_backward(&branch.rectified, response_gradient)?;
                    self.update_parameter(&branch.weights, settings, |result| {
                        self.conv1d_weight_gradient(
                            branch.window,
                            &branch.noisy_input,
                            response_gradient,
                            result,
                        )
                    })?;
                    self.update_parameter(&branch.bias, settings, |result| {
                        self.sum_channels(response_gradient, result)
                    })?;
                }
                Ok(())
            }
            Backend::Cuda(ref cuda) => {
                let inputs = layer.shortcut.dim(1)?;
                layer.group_launches(lanes)?.into_iter().try_for_each(|LaunchGroup { branches, grid }| {
                    cuda.launch(
                        "branches_backward",
                        grid,
                        &[mask, settings, gradient, &inputs, &gradient_count, &batch, &&branches[..]],
                    )
                })
            }
        }
    }
}
