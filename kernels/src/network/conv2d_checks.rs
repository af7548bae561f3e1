use candle_core::{Result, Tensor};

use super::Stencil;
use crate::oracle::{Check, Inputs, Oracle};
use crate::{Kernels, SlidingWindow};

pub const CHECKS: &[Check] = &[("2D convolutions", check_convolutions), ("2D pools", check_pools)];

const LANES: usize = 2;

/// The index of a stencil, and the channels, filters, batch size and real rows. The CPU skips the rows of zeros after those.
type Convolution = (usize, usize, usize, usize, usize);
pub(super) const CONVOLUTIONS: [Convolution; 5] =
    [(1, 3, 7, 64, 64), (0, 70, 67, 32, 32), (2, 300, 1, 32, 32), (3, 3, 20, 96, 96), (0, 3, 4, 64, 21)];

pub(super) fn create_stencils() -> [Stencil; 4] {
    let window = |size, stride, dilation| SlidingWindow { size, stride, dilation };
    [
        Stencil::new([5, 6], window(3, 1, 1), 1),
        Stencil::new([9, 8], window(3, 2, 2), 1),
        Stencil::new([2, 2], window(2, 2, 1), 0),
        Stencil::at(&[vec![0, 1, 4], vec![2, 3]], [9, 8], window(5, 1, 1), 0),
    ]
}

fn check_convolutions(oracle: &Oracle) -> Result<()> {
    oracle.compare_cases(1e-5, &CONVOLUTIONS[..1], &CONVOLUTIONS[1..], run_convolution)
}

pub(super) fn run_convolution(kernels: &Kernels, inputs: &Inputs, case: Convolution) -> Result<Vec<Tensor>> {
    let (stencil_index, channels, filters, batch, real_rows) = case;
    let stencil = &create_stencils()[stencil_index];
    let sample_padded = |features| {
        inputs.sample_with(
            (LANES, features, batch),
            |index, value| if index % batch < real_rows { value } else { 0.0 },
        )
    };
    let [weights, weight_gradient] = inputs.sample_many((LANES, filters, stencil.taps * channels))?;
    let input = sample_padded(stencil.inputs * channels)?;
    let output = inputs.sample((LANES, stencil.outputs() * filters, batch))?;
    kernels.conv2d(stencil, &weights, &inputs.sample((LANES, filters))?, &input, &output)?;
    kernels.conv2d_weight_gradient(
        stencil,
        &input,
        &sample_padded(stencil.outputs() * filters)?,
        &weight_gradient,
    )?;
    Ok(vec![output, weight_gradient])
}

fn check_pools(oracle: &Oracle) -> Result<()> {
    oracle.compare_cases(1e-6, &[1], &[0, 2, 3], |kernels, inputs, stencil_index| {
        let stencil = &create_stencils()[stencil_index];
        let [largest, argmax, mean, gradient] = inputs.sample_many((LANES, stencil.outputs() * 3, 7))?;
        let [input, input_gradient] = inputs.sample_many((LANES, stencil.inputs * 3, 7))?;
        // Rectified values tie at zero.
        let rectified = inputs.sample_with(input.shape(), |_, value| value.max(0.0))?;
        kernels.max_pool(stencil, &rectified, &largest, &argmax)?;
        kernels.max_pool_backward(&stencil.reversed(), &argmax, &gradient, &input_gradient)?;
        kernels.average_pool(stencil, &input, &mean)?;
        Ok(vec![largest, argmax, input_gradient, mean])
    })
}
