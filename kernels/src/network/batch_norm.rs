//! Batch normalization as a layer uses it, optionally followed by PReLU.

use candle_core::{Result, Tensor};

use super::{Normalization, Parameter, Step, get_activation_dims};
use crate::cuda::{Argument, Arguments, Grid, NULL, Struct, WARP_SIZE};
use crate::memory::check_shapes;
use crate::{Backend, Kernels};

/// Each tensor is `[lanes, channels]`.
pub struct Statistics {
    pub mean: Tensor,
    pub variance: Tensor,
}

/// The state of one normalization. `cuda/norm.cuh` has the same struct.
pub struct BatchNorm {
    pub gain: Parameter,
    pub shift: Parameter,
    /// Those of the last training batch.
    pub batch: Statistics,
    pub running: Statistics,
    pub epsilon: f32,
}

/// A PReLU after the normalization of an activation that has one position.
pub struct Prelu {
    /// `[lanes, channels]`.
    pub slopes: Parameter,
    /// A buffer for the normalized values.
    pub input: Tensor,
}

impl BatchNorm {
    fn with_statistics<'a>(&'a self, Statistics { mean, variance }: &'a Statistics) -> Normalization<'a> {
        Normalization { mean, variance, gain: &self.gain.values, epsilon: self.epsilon }
    }

    pub(super) fn check_dims(&self, lanes: usize, channels: usize) -> Result<()> {
        let Self { gain, shift, batch, running, .. } = self;
        let tensors =
            [&gain.values, &shift.values, &batch.mean, &batch.variance, &running.mean, &running.variance];
        let dims = [lanes, channels];
        check_shapes("batch_norm", &tensors.map(|tensor| (tensor, &dims[..])))
    }

    /// Checks the shapes, and returns a grid with a warp for each channel, and the channels, positions and batch size.
    fn get_layout(
        &self,
        prelu: Option<&Prelu>,
        input: &Tensor,
        output: &Tensor,
    ) -> Result<(Grid, [usize; 3])> {
        let (lanes, features, batch) = get_activation_dims(input)?;
        let channels = self.gain.values.dim(1)?;
        let positions = features / channels.max(1);
        self.check_dims(lanes, channels)?;
        let slopes = prelu.map_or(&self.gain, |prelu| &prelu.slopes);
        let dims = [lanes, positions * channels, batch];
        check_shapes("batch_norm", &[(input, &dims), (output, &dims), (&slopes.values, &[lanes, channels])])?;
        Ok((Grid::per_value(channels * WARP_SIZE, lanes), [channels, positions, batch]))
    }
}

impl Argument for BatchNorm {
    fn encode(&self, arguments: &mut Arguments) -> Result<()> {
        let Self { gain, shift, batch, running, epsilon } = self;
        arguments.push_struct(&[
            gain,
            shift,
            &batch.mean,
            &batch.variance,
            &running.mean,
            &running.variance,
            epsilon,
        ])
    }
}

impl Kernels {
    /// In a training `step`, it normalizes by the batch's statistics and updates the running ones.
    pub fn batch_norm(
        &self,
        norm: &BatchNorm,
        prelu: Option<&Prelu>,
        step: Option<&Step>,
        input: &Tensor,
        output: &Tensor,
    ) -> Result<()> {
        let (grid, [channels, positions, batch]) = norm.get_layout(prelu, input, output)?;
        step.map_or(Ok(()), |step| step.check_dims(input))?;
        match self.backend {
            Backend::Reference | Backend::Cpu(_) => {
                if let Some(Step { mask, statistics_rates, .. }) = step {
                    self.compute_batch_statistics(input, mask, &norm.batch.mean, &norm.batch.variance)?;
                    self.update_running_statistic(&norm.running.mean, &norm.batch.mean, statistics_rates)?;
                    self.update_running_statistic(
                        &norm.running.variance,
                        &norm.batch.variance,
                        statistics_rates,
                    )?;
                }
                let normalization =
                    norm.with_statistics(if step.is_some() { &norm.batch } else { &norm.running });
                self.normalize(
                    normalization,
                    &norm.shift.values,
                    input,
                    prelu.map_or(output, |prelu| &prelu.input),
                )?;
                prelu.map_or(Ok(()), |prelu| self.prelu(&prelu.slopes.values, &prelu.input, output))
            }
            Backend::Cuda(ref cuda) => {
                let slopes = prelu.map(|prelu| &prelu.slopes.values);
                let (mask, rates) = step.map(|step| (&step.mask, &step.statistics_rates)).unzip();
                cuda.launch(
                    "batch_norm_forward",
                    grid,
                    &[norm, &slopes, &mask, &rates, input, output, &channels, &positions, &batch],
                )
            }
        }
    }

    /// Replaces `gradient`, which is 0 on padding, by the gradient of `input`, and updates the parameters.
    pub fn batch_norm_backward(
        &self,
        norm: &BatchNorm,
        prelu: Option<&Prelu>,
        step: &Step,
        input: &Tensor,
        gradient: &Tensor,
    ) -> Result<()> {
        let (grid, [channels, positions, batch]) = norm.get_layout(prelu, input, gradient)?;
        let Step { mask, optimizer_settings: settings, .. } = step;
        step.check_dims(input)?;
        for parameter in [&norm.gain, &norm.shift].into_iter().chain(prelu.map(|prelu| &prelu.slopes)) {
            parameter.check_trainable(settings)?;
        }
        match self.backend {
            Backend::Reference | Backend::Cpu(_) => {
                if let Some(Prelu { slopes, input }) = prelu {
                    self.update_parameter(slopes, settings, |result| {
                        self.prelu_backward(&slopes.values, input, gradient, result)
                    })?;
                }
                let results = [self.get_gradient_buffer(&norm.gain)?, self.get_gradient_buffer(&norm.shift)?];
                self.normalize_backward(norm.with_statistics(&norm.batch), input, mask, gradient, results)?;
                self.apply_gradient(&norm.gain, settings, results[0])?;
                self.apply_gradient(&norm.shift, settings, results[1])
            }
            Backend::Cuda(ref cuda) => {
                let no_slopes = Struct::new(&[&NULL, &NULL, &NULL])?;
                let slopes: &dyn Argument = prelu.map_or(&no_slopes, |prelu| &prelu.slopes);
                cuda.launch(
                    "batch_norm_backward",
                    grid,
                    &[norm, slopes, mask, settings, input, gradient, &channels, &positions, &batch],
                )
            }
        }
    }
}
