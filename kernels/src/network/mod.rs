//! The operations of networks that are trained by backpropagation.
//!
//! Every tensor has a leading lane axis, one lane for each model. Activations are
//! `[lanes, features, batch]`, so vectors run along the batch. Where features have positions and channels,
//! the channel varies fastest. A mask is `[lanes, batch]`: 1 for a real row, 0 for padding.
//!
//! Operations write into buffers that the caller owns, so a training step allocates none.

mod accuracy;
mod activation;
mod augmentation;
mod batch_norm;
mod branches;
mod channels;
mod checks;
mod conv;
mod conv2d;
mod conv2d_checks;
mod conv2d_gradient;
#[cfg(test)]
mod conv2d_tests;
mod dense;
mod descent;
mod int8;
mod loss;
mod movement;
mod norm;
mod optimizer;
mod pool2d;
mod random;
mod rounded;
mod stencil;
#[cfg(test)]
mod tests;
mod update_rules;
mod wide;

pub use augmentation::{SeriesShift, SeriesTable};
pub use batch_norm::{BatchNorm, Prelu, Statistics};
pub use branches::{Branch, Branches};
use candle_core::{Result, Tensor, bail};
pub(crate) use checks::CHECKS;
pub use conv::Window;
pub(crate) use conv2d_checks::CHECKS as CONV2D_CHECKS;
pub use norm::Normalization;
pub use optimizer::{OptimizerSettings, OptimizerState, Parameter};
pub use random::RandomStream;
pub use stencil::Stencil;

use crate::memory::check_shapes;

/// Batches are padded to a multiple of this, the width of the widest tile.
pub const BATCH_MULTIPLE: usize = 32;

/// The inputs of one training step, other than its rows and labels.
pub struct Step {
    /// `[lanes, batch]`.
    pub mask: Tensor,
    /// `[lanes]`, `u32`: the keys of the step's [`RandomStream`]s.
    pub keys: Tensor,
    /// `[lanes, 1]`: the weight of this batch in running statistics.
    pub statistics_rates: Tensor,
    /// `[lanes, OptimizerSettings::LEN]`.
    pub optimizer_settings: Tensor,
}

impl Step {
    fn check_dims(&self, activation: &Tensor) -> Result<()> {
        let (lanes, _, batch) = activation.dims3()?;
        check_shapes(
            "step",
            &[(&self.mask, &[lanes, batch]), (&self.keys, &[lanes]), (&self.statistics_rates, &[lanes, 1])],
        )
    }
}

/// The number of lanes of `tensor`, and of values in each.
fn get_lane_dims(tensor: &Tensor) -> Result<(usize, usize)> {
    let lanes = tensor.dim(0)?;
    Ok((lanes, tensor.elem_count() / lanes.max(1)))
}

/// The lanes, features and batch size of an activation.
fn get_activation_dims(activation: &Tensor) -> Result<(usize, usize, usize)> {
    let (lanes, features, batch) = activation.dims3()?;
    if features == 0 || batch == 0 || batch % BATCH_MULTIPLE != 0 {
        bail!("activations of {:?} are empty or not padded to {BATCH_MULTIPLE} rows", activation.shape());
    }
    Ok((lanes, features, batch))
}

/// How many of a batch's rows come before those that are all zero, as the gradients of padding are.
#[inline(always)]
fn count_used_rows(values: &[f32], batch: usize) -> usize {
    let mut used = 0;
    for feature in values.chunks_exact(batch) {
        // Without an early exit, this is vectorized.
        if feature[used..].iter().fold(false, |any, &value| any | (value != 0.0)) {
            used = feature.iter().rposition(|&value| value != 0.0).map_or(used, |last| last + 1);
        }
        if used == batch {
            break;
        }
    }
    used
}

/// An activation as `[lanes, positions, channels, batch]`.
fn split_channels(activation: &Tensor, channels: usize) -> Result<Tensor> {
    let (lanes, features, batch) = activation.dims3()?;
    activation.reshape((lanes, features / channels, channels, batch))
}

/// A `[lanes, channels]` tensor, shaped to broadcast against [`split_channels`].
fn broadcast_channels(values: &Tensor) -> Result<Tensor> {
    values.unsqueeze(1)?.unsqueeze(3)
}
