use arbora_kernels::{Kernels, Normalization, Prelu, Statistics, Step};
use candle_core::{Result, Tensor};
use ndarray::{Array1, Ix1};

use crate::network::parameters::Initializer;
use crate::network::{Builder, Layer};
use crate::{Arrays, Scaling};

const EPSILON: f32 = 1e-3;

/// Batch normalization, optionally followed by PReLU.
pub struct BatchNorm {
    kernels: Kernels,
    norm: arbora_kernels::BatchNorm,
    prelu: Option<Prelu>,
    output: Tensor,
}

pub(super) fn create_norm(
    builder: &mut Builder,
    name: &str,
    channels: usize,
) -> crate::Result<arbora_kernels::BatchNorm> {
    let dims = &[channels];
    Ok(arbora_kernels::BatchNorm {
        gain: builder.create_parameter(name, "gain", dims, Initializer::Constant(1.0))?,
        shift: builder.create_parameter(name, "shift", dims, Initializer::Constant(0.0))?,
        batch: Statistics { mean: builder.create_buffer(dims)?, variance: builder.create_buffer(dims)? },
        running: Statistics {
            mean: builder.create_state(name, "mean", dims, Initializer::Constant(0.0))?,
            variance: builder.create_state(name, "variance", dims, Initializer::Constant(1.0))?,
        },
        epsilon: EPSILON,
    })
}

impl BatchNorm {
    pub fn new(builder: &mut Builder, name: &str, positions: usize, channels: usize) -> crate::Result<Self> {
        let norm = create_norm(builder, name, channels)?;
        Ok(Self {
            kernels: builder.kernels.clone(),
            norm,
            prelu: None,
            output: builder.create_activation(positions * channels)?,
        })
    }

    /// Normalizes each feature on its own, and then applies PReLU.
    pub fn with_prelu(builder: &mut Builder, name: &str, feature_count: usize) -> crate::Result<Self> {
        let layer = Self::new(builder, name, 1, feature_count)?;
        let slopes = builder.create_parameter(name, "slope", &[feature_count], Initializer::Constant(0.0))?;
        Ok(Self { prelu: Some(Prelu { slopes, input: builder.create_activation(feature_count)? }), ..layer })
    }

    /// What the stored layer of this name does outside training: a scaling, and then a shift.
    pub fn load_affine(name: &str, arrays: &Arrays) -> crate::Result<(Scaling, Array1<f32>)> {
        let get = |part| arrays.get::<Ix1>(&format!("{name}.{part}"), &[None]).map(|array| array.to_owned());
        let scale = get("gain")? / (get("variance")? + EPSILON).sqrt();
        Ok((Scaling { centre: get("mean")?, scale }, get("shift")?))
    }
}

impl Layer for BatchNorm {
    fn forward(&self, input: &Tensor, step: Option<&Step>) -> Result<()> {
        self.kernels.batch_norm(&self.norm, self.prelu.as_ref(), step, input, &self.output)
    }

    fn output(&self) -> &Tensor {
        &self.output
    }

    fn backward(&self, input: &Tensor, gradient: &Tensor, step: &Step) -> Result<Option<Tensor>> {
        self.kernels.batch_norm_backward(&self.norm, self.prelu.as_ref(), step, input, gradient)?;
        Ok(Some(gradient.clone()))
    }
}

/// A fixed scaling of each channel.
pub struct Rescale {
    kernels: Kernels,
    centre: Tensor,
    scale: Tensor,
    zeros: Tensor,
    output: Tensor,
    input_gradient: Tensor,
}

impl Rescale {
    pub fn new(builder: &mut Builder, positions: usize, scaling: &Scaling) -> crate::Result<Self> {
        let channels = scaling.centre.len();
        let zeros = builder.create_buffer(&[channels])?;
        let repeat_for_lanes = |values: &Array1<f32>| {
            builder.kernels.upload(values.to_vec().repeat(zeros.dims()[0]), zeros.shape())
        };
        Ok(Self {
            kernels: builder.kernels.clone(),
            centre: repeat_for_lanes(&scaling.centre)?,
            scale: repeat_for_lanes(&scaling.scale)?,
            zeros,
            output: builder.create_activation(positions * channels)?,
            input_gradient: builder.create_activation(positions * channels)?,
        })
    }

    fn apply(&self, centre: &Tensor, values: &Tensor, result: &Tensor) -> Result<()> {
        let norm = Normalization { mean: centre, variance: &self.zeros, gain: &self.scale, epsilon: 1.0 };
        self.kernels.normalize(norm, &self.zeros, values, result)
    }
}

impl Layer for Rescale {
    fn forward(&self, input: &Tensor, _: Option<&Step>) -> Result<()> {
        self.apply(&self.centre, input, &self.output)
    }

    fn output(&self) -> &Tensor {
        &self.output
    }

    fn backward(&self, _: &Tensor, gradient: &Tensor, _: &Step) -> Result<Option<Tensor>> {
        self.apply(&self.zeros, gradient, &self.input_gradient)?;
        Ok(Some(self.input_gradient.clone()))
    }
}
