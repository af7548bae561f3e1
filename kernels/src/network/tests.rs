use candle_core::{Device, Tensor};

use super::*;
use crate::Kernels;
use crate::oracle::Inputs;
use crate::simd::InstructionSet;

const LANES: usize = 3;

#[test]
fn int8_products_are_within_rounding_of_the_reference_ones() -> Result<()> {
    let cases = [(1, 32_768, 32), (32_769, 1, 32), (203, 171, 64), (256, 128, 32), (101, 331, 96)];
    for (set, (inputs, outputs, batch)) in
        InstructionSet::available().flat_map(|set| cases.map(|case| (set, case)))
    {
        let results = |kernels: Kernels| -> Result<_> {
            let random = Inputs::new(&Kernels::reference());
            // Units differ in size a thousandfold, and the batch's last rows are padding.
            let sizes = random.sample_range(-7.0..0.0, (LANES, outputs, 1))?.exp()?;
            let weights = &random.sample((LANES, outputs, inputs))?.broadcast_mul(&sizes)?;
            let gradient = random
                .sample((LANES, outputs, batch - 5))?
                .broadcast_div(&sizes)?
                .pad_with_zeros(2, 0, 5)?
                .contiguous()?;
            let (input, output) = (random.sample((LANES, inputs, batch))?, random.sample(gradient.shape())?);
            let leading = random.sample((LANES, inputs.div_ceil(2), batch))?;
            let bias = (random.sample((LANES, outputs))? * sizes.squeeze(2)?)?;
            kernels.dense(weights, &bias, &input, &output)?;
            let velocity = weights.zeros_like()?;
            let weights =
                Parameter::new(weights.clone(), OptimizerState::Nesterov { velocity: velocity.clone() });
            let bias =
                Parameter::new(bias.clone(), OptimizerState::Nesterov { velocity: bias.zeros_like()? });
            let settings = random.sample_range(0.0..1.0, (LANES, OptimizerSettings::LEN))?;
            kernels.dense_backward([&weights, &bias], &settings, &input, &gradient, Some(&leading))?;
            Ok([output.broadcast_div(&sizes)?, leading, velocity.broadcast_mul(&sizes)?])
        };
        let (rounded, exact) =
            (results(Kernels::new(crate::Backend::Cpu(set)).with_int8())?, results(Kernels::reference())?);
        for (rounded, exact) in rounded.iter().zip(exact) {
            let largest = |values: &Tensor| values.abs()?.max_all()?.to_scalar::<f32>();
            let gap = largest(&(rounded - &exact)?)? / largest(&exact)?;
            assert!(gap < 0.02, "{}: {gap} at {inputs} × {outputs} × {batch}", set.name());
        }
    }
    Ok(())
}

#[test]
fn the_odd_zero_of_padding_goes_on_the_right() -> candle_core::Result<()> {
    let series = Tensor::new(&[1f32, 2.0, 3.0], &Device::Cpu)?.reshape((1, 3, 1))?.repeat((1, 1, 32))?;
    let (weights, kernels) = (Tensor::new(&[[[1f32, 10.0, 100.0, 1000.0]]], &Device::Cpu)?, Kernels::cpu());
    let (window, output) =
        (Window { length: 3, channels: 1, kernel: 4, stride: 1 }, kernels.zeros((1, 3, 32))?);
    kernels.conv1d(window, &weights, &kernels.zeros((1, 1))?, &series, &output)?;
    assert_eq!(output.get(0)?.get_on_dim(1, 0)?.to_vec1::<f32>()?, [3210.0, 321.0, 32.0]);
    Ok(())
}

#[test]
fn noise_is_gaussian_and_uncorrelated() -> candle_core::Result<()> {
    let (kernels, shape) = (Kernels::cpu(), (2, 4096, 32));
    let (noise, keys) =
        (kernels.zeros(shape)?, Inputs::new(&Kernels::reference()).sample_indices(u32::MAX, 2)?);
    kernels.add_noise(RandomStream { keys: &keys, salt: 1 }, 1.0, &kernels.zeros(shape)?, &noise)?;
    let mean = |values: Tensor| values.mean_all()?.to_scalar::<f32>();
    for (power, moment, tolerance) in [(1.0, 0.0, 0.01), (2.0, 1.0, 0.01), (3.0, 0.0, 0.03), (4.0, 3.0, 0.08)]
    {
        assert!((mean(noise.powf(power)?)? - moment).abs() < tolerance, "moment {power}");
    }
    let flat = noise.flatten_all()?;
    for lag in [1, 2, 32, 4096 * 32] {
        assert!(mean((&flat * flat.roll(lag, 0)?)?)?.abs() < 0.01, "lag {lag}");
    }
    Ok(())
}

#[test]
fn a_wrong_shape_is_an_error_that_names_the_operation() -> Result<()> {
    let random = Inputs::new(&Kernels::reference());
    let [input, output] = random.sample_many((1, 4, 32))?;
    let error = Kernels::cpu()
        .dense(&random.sample((1, 4, 5))?, &random.sample((1, 4))?, &input, &output)
        .unwrap_err();
    assert!(error.to_string().contains("dense"), "{error}");
    Ok(())
}
