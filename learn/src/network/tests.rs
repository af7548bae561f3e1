//! Every backward pass against finite differences or candle's autograd, on the reference and CPU backends.

use arbora_kernels::{
    Kernels, OptimizerSettings, OptimizerState, Parameter, SlidingWindow, Stencil, Step, Window,
};
use candle_core::{DType, Device, Tensor, Var};

use super::layers::*;
use super::{Builder, Layer, Network, Optimizer, Training, TrainingInput, train};
use crate::synthetic::{blobs, uniform};
use crate::{Result, Seed, to_tensor};

const LANES: usize = 2;
const BATCH: usize = 32;
/// Inputs lie on a grid this fine, and off zero, so that no finite difference crosses a kink.
const GRID: f32 = 1.0 / 32.0;
const STEP_SIZE: f32 = GRID / 8.0;

fn random(kernels: &Kernels, dims: &[usize], seed: u64) -> Result<Tensor> {
    to_tensor(kernels, &uniform(dims, seed))
}

/// One lane is full and the other is not.
fn create_step() -> Result<Step> {
    let mask = [BATCH, 9].into_iter().flat_map(|rows| (0..BATCH).map(move |row| f32::from(row < rows)));
    Ok(Step {
        mask: Tensor::from_iter(mask, &Device::Cpu)?.reshape((LANES, BATCH))?,
        keys: Tensor::new(&[11u32, 4_000_000_000], &Device::Cpu)?,
        statistics_rates: Tensor::zeros((LANES, 1), DType::F32, &Device::Cpu)?,
        // With no rate and no momentum, a step leaves the values as they are and the gradient in the velocity.
        optimizer_settings: Tensor::zeros((LANES, OptimizerSettings::LEN), DType::F32, &Device::Cpu)?,
    })
}

/// Perturbs the values of `subject`, one at a time, and compares the slope of `loss` with `gradient`.
fn assert_slopes(subject: &Tensor, gradient: &Tensor, loss: &dyn Fn() -> Result<f64>) -> Result<()> {
    let (flat, gradient) = (subject.flatten_all()?, gradient.flatten_all()?.to_vec1::<f32>()?);
    let original = flat.to_vec1::<f32>()?;
    assert_eq!(original.len(), gradient.len());
    for at in (0..original.len()).step_by((original.len() / 60) | 1) {
        let loss_at = |value: f32| {
            flat.slice_set(&Tensor::new(&[value], &Device::Cpu)?, 0, at)?;
            loss()
        };
        let slope = (loss_at(original[at] + STEP_SIZE)? - loss_at(original[at] - STEP_SIZE)?)
            / f64::from(2.0 * STEP_SIZE);
        loss_at(original[at])?;
        let claimed = f64::from(gradient[at]);
        assert!((slope - claimed).abs() < 3e-3 * slope.abs().max(1.0), "value {at}: {claimed}, not {slope}");
    }
    Ok(())
}

/// `expected` is how many parameters the layer learns, and whether it gives its input a gradient.
fn check_finite_differences<L: Layer>(
    inputs: usize,
    expected: (usize, bool),
    build: impl Fn(&mut Builder) -> Result<L>,
) -> Result<()> {
    for kernels in [Kernels::reference(), Kernels::cpu()] {
        let mut builder = Builder::new(&kernels, LANES, BATCH, Some(Optimizer::Nesterov));
        let (layer, step) = (build(&mut builder)?, create_step()?);
        for (seed, value) in (10..).zip(builder.parameters.list_tensors()) {
            value.slice_set(&random(&kernels, value.dims(), seed)?, 0, 0)?;
        }
        // Each feature has an offset of its own, so that no two in a pool are equal.
        let input = uniform((LANES, inputs, BATCH), 1);
        let on_grid = |(lane, feature, row)| {
            (input[(lane, feature, row)] * 2.0f32).round() + (feature as f32 + 0.5) * GRID
        };
        let input = to_tensor(&kernels, &ndarray::Array3::from_shape_fn(input.dim(), on_grid))?;
        let weights = random(&kernels, layer.output().dims(), 2)?.broadcast_mul(&step.mask.unsqueeze(1)?)?;
        let loss = || {
            layer.forward(&input, Some(&step))?;
            Ok((layer.output().to_dtype(DType::F64)? * weights.to_dtype(DType::F64)?)?
                .sum_all()?
                .to_scalar()?)
        };

        loss()?;
        let input_gradient = layer.backward(&input, &weights.copy()?, &step)?;
        assert_eq!((builder.learned.len(), input_gradient.is_some()), expected);
        for parameter in &builder.learned {
            assert_slopes(&parameter.values, get_gradient(parameter), &loss)?;
        }
        if let Some(gradient) = input_gradient {
            assert_slopes(&input, &gradient, &loss)?;
        }
    }
    Ok(())
}

fn get_gradient(parameter: &Parameter) -> &Tensor {
    let OptimizerState::Nesterov { velocity } = &parameter.state else {
        panic!("expected Nesterov momentum")
    };
    velocity
}

/// For layers with kinks after their parameters, which a finite difference would cross. `restate(input, mask,
/// parameters)` computes the output of one lane in differentiable candle calls.
fn check_against_autograd<L: Layer>(
    input_count: usize,
    build: impl Fn(&mut Builder) -> Result<L>,
    restate: impl Fn(&Tensor, &Tensor, &[Tensor]) -> candle_core::Result<Tensor>,
) -> Result<()> {
    for kernels in [Kernels::reference(), Kernels::cpu()] {
        let mut builder = Builder::new(&kernels, LANES, BATCH, Some(Optimizer::Nesterov));
        let (layer, step) = (build(&mut builder)?, create_step()?);
        for (seed, parameter) in (10..).zip(&builder.learned) {
            parameter.values.slice_set(&random(&kernels, parameter.values.dims(), seed)?, 0, 0)?;
        }
        let input = random(&kernels, &[LANES, input_count, BATCH], 1)?;
        let weights = random(&kernels, layer.output().dims(), 2)?.broadcast_mul(&step.mask.unsqueeze(1)?)?;
        layer.forward(&input, Some(&step))?;
        let input_gradient = layer.backward(&input, &weights.copy()?, &step)?;

        for lane in 0..LANES {
            let get_lane = |tensor: &Tensor| tensor.get(lane)?.to_dtype(DType::F64);
            let create_variable = |tensor: &Tensor| Var::from_tensor(&get_lane(tensor)?).map(Var::into_inner);
            let assert_close = |actual: &Tensor, expected: &Tensor| -> Result<()> {
                let error = (get_lane(actual)? - expected)?.abs()?.max_all()?.to_scalar::<f64>()?;
                assert!(
                    error < 1e-4 * expected.abs()?.max_all()?.to_scalar::<f64>()?.max(1.0),
                    "{error} in {actual:?}"
                );
                Ok(())
            };
            let variables = builder.learned.iter().map(|parameter| create_variable(&parameter.values));
            let (variables, input) = (variables.collect::<Result<Vec<_>, _>>()?, create_variable(&input)?);
            let output = restate(&input, &get_lane(&step.mask)?, &variables)?;
            assert_close(layer.output(), &output)?;
            let gradients = (output * get_lane(&weights)?)?.sum_all()?.backward()?;
            for (parameter, variable) in builder.learned.iter().zip(&variables) {
                assert_close(get_gradient(parameter), gradients.get(variable).unwrap())?;
            }
            if let Some(input_gradient) = &input_gradient {
                assert_close(input_gradient, gradients.get(&input).unwrap())?;
            }
        }
    }
    Ok(())
}

/// Batch normalization of `[positions, channels, batch]`, over the real rows.
fn restate_norm(
    values: &Tensor,
    mask: &Tensor,
    gain: &Tensor,
    shift: &Tensor,
) -> candle_core::Result<Tensor> {
    let row_weights = mask.broadcast_div(&mask.sum_all()?)?;
    let compute_mean = |values: &Tensor| values.broadcast_mul(&row_weights)?.sum_keepdim(2)?.mean_keepdim(0);
    let centered = values.broadcast_sub(&compute_mean(values)?)?;
    let standardized = centered.broadcast_div(&(compute_mean(&centered.sqr()?)? + 1e-3)?.sqrt()?)?;
    standardized.broadcast_mul(&gain.unsqueeze(1)?)?.broadcast_add(&shift.unsqueeze(1)?)
}

#[test]
fn dense() -> Result<()> {
    check_finite_differences(19, (2, true), |builder| Dense::new(builder, "", 19, 19, 7))
}

#[test]
fn convolution_over_a_map() -> Result<()> {
    let stencil = || Stencil::new([4, 5], SlidingWindow { size: 3, stride: 2, dilation: 1 }, 1);
    check_finite_differences(40, (2, true), |builder| {
        Conv2d::new(builder, "", stencil(), 2, 3)?.with_input_gradient(builder)
    })?;
    check_finite_differences(40, (2, false), |builder| Conv2d::new(builder, "", stencil(), 2, 3))
}

#[test]
fn pooling_over_a_map() -> Result<()> {
    let stencil = || Stencil::new([3, 4], SlidingWindow { size: 3, stride: 2, dilation: 1 }, 1);
    check_finite_differences(24, (0, true), |builder| Pool2d::new(builder, stencil(), 2, Pooling::Max))?;
    check_finite_differences(24, (0, true), |builder| Pool2d::new(builder, stencil(), 2, Pooling::Average))
}

#[test]
fn rescaling() -> Result<()> {
    let scaling = crate::Scaling { centre: uniform(3, 1), scale: uniform(3, 2) };
    check_finite_differences(12, (0, true), |builder| Rescale::new(builder, 4, &scaling))
}

#[test]
fn batch_norm() -> Result<()> {
    check_finite_differences(5, (2, true), |builder| BatchNorm::new(builder, "", 1, 5))?;
    check_finite_differences(21, (2, true), |builder| BatchNorm::new(builder, "", 7, 3))
}

#[test]
fn relu() -> Result<()> {
    check_finite_differences(9, (0, true), |builder| Relu::new(builder, 9))
}

#[test]
fn batch_norm_with_prelu() -> Result<()> {
    let restate = |input: &Tensor, mask: &Tensor, parameters: &[Tensor]| {
        let normalized =
            restate_norm(&input.unsqueeze(0)?, mask, &parameters[0], &parameters[1])?.squeeze(0)?;
        normalized.relu()? - normalized.neg()?.relu()?.broadcast_mul(&parameters[2].unsqueeze(1)?)?
    };
    check_against_autograd(9, |builder| BatchNorm::with_prelu(builder, "", 9), restate)
}

#[test]
fn dropout() -> Result<()> {
    check_finite_differences(9, (0, true), |builder| Dropout::new(builder, "", 9, 0.4))
}

#[test]
fn branches_of_even_and_odd_lengths() -> Result<()> {
    let window = |kernel, stride| Window { length: 11, channels: 2, kernel, stride };
    let shapes = [(window(6, 3), 5), (window(3, 4), 2)];
    let restate = |input: &Tensor, mask: &Tensor, parameters: &[Tensor]| {
        let mut outputs = Vec::new();
        for ((window, _), [weights, bias, gain, shift]) in shapes.iter().zip(parameters.as_chunks().0) {
            let (before, after) = window.padding();
            let padded = input.pad_with_zeros(0, 2 * before, 2 * after)?;
            let mut responses = Vec::new();
            for position in 0..window.positions() {
                let patch = padded.narrow(0, 2 * position * window.stride, window.taps())?;
                responses.push(weights.matmul(&patch)?.broadcast_add(&bias.unsqueeze(1)?)?.relu()?);
            }
            let normalized = restate_norm(&Tensor::stack(&responses, 0)?, mask, gain, shift)?;
            for pair in 0..window.positions() / 2 {
                outputs.push(normalized.get(2 * pair)?.maximum(&normalized.get(2 * pair + 1)?)?);
            }
        }
        outputs.push(input.clone());
        Tensor::cat(&outputs, 0)
    };
    check_against_autograd(22, |builder| Branches::new(builder, 22, &shapes, 0.0), restate)
}

#[test]
fn cross_entropy() -> Result<()> {
    for kernels in [Kernels::reference(), Kernels::cpu()] {
        let (logits, mask) = (random(&kernels, &[LANES, 5, BATCH], 1)?, create_step()?.mask);
        let labels = Tensor::from_iter((0..(LANES * BATCH) as u32).map(|row| row % 5), &Device::Cpu)?
            .reshape(mask.shape())?;
        let gradient = logits.zeros_like()?;
        let mean_losses = || {
            let losses = mask.zeros_like()?;
            kernels.cross_entropy(&logits, &labels, &mask, [&losses, &mask.zeros_like()?], &gradient)?;
            let means = (losses.to_dtype(DType::F64)?.sum(1)? / mask.to_dtype(DType::F64)?.sum(1)?)?;
            // Scaled up, so that the slopes are well above the tolerance.
            Ok(BATCH as f64 * means.sum_all()?.to_scalar::<f64>()?)
        };
        mean_losses()?;
        assert_slopes(&logits, &(&gradient * BATCH as f64)?, &mean_losses)?;
    }
    Ok(())
}

#[test]
fn glorot_weights_fill_their_range_and_differ_by_seed() -> Result<()> {
    let mut builder = Builder::new(&Kernels::cpu(), LANES, BATCH, Some(Optimizer::Nesterov));
    Dense::new(&mut builder, "dense", 100, 100, 50)?;
    let no_arrays = crate::Arrays::default();
    builder.parameters.initialize(&[0, 1].map(|seed| (Seed(seed), &no_arrays)))?;
    let weights = &builder.parameters.list_tensors()[0];
    let largest = weights.abs()?.max_all()?.to_scalar::<f32>()?;
    assert!((0.199..=0.2).contains(&largest), "{largest}");
    assert_ne!(weights.get(0)?.to_vec2::<f32>()?, weights.get(1)?.to_vec2::<f32>()?);
    Ok(())
}

#[test]
fn adam_learns_beside_an_idle_lane_and_reports_its_curve() -> Result<()> {
    let kernels = Kernels::cpu();
    let training = Training {
        epochs: 12,
        optimizer: Optimizer::Adam,
        rate: 0.02,
        weight_decay: 1e-3,
        ..Training::default()
    };
    let (points, labels) = blobs(130, 21, 3, 1.0, 1);
    let fit = |rows: &[usize]| -> Result<_> {
        let mut builder = Builder::new(&kernels, rows.len(), BATCH, Some(training.optimizer));
        let body = Sequence::of(Dense::new(&mut builder, "hidden", 21, 21, 9)?);
        let top = Sequence::of(Dense::new(&mut builder, "top", 9, 9, 3)?);
        let network = Network::new(builder, 21, body, top)?;
        let table = Tensor::stack(&vec![to_tensor(&kernels, &points)?; rows.len()], 0)?;
        let inputs: Result<Vec<_>> =
            rows.iter().map(|&rows| TrainingInput::new(&labels[..rows], Seed(5), &training)).collect();
        train(&network, &table, &inputs?, &training, &|| false)
    };
    // These take 4 steps and 1 in an epoch, and the second has too few rows to hold any out.
    let curves = fit(&[130, 20])?;
    assert_eq!(curves[1], fit(&[20])?[0]);
    let curve = &curves[0];
    assert_eq!((curve.len(), curves[1][0].held_out), (12, None));
    assert!(curve[11].training.loss < curve[0].training.loss / 2.0, "{curve:?}");
    assert!((0.9..=1.0).contains(&curve[11].held_out.unwrap().accuracy), "{curve:?}");
    Ok(())
}
