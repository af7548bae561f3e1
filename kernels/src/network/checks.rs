use candle_core::{Result, Tensor};

use super::*;

use crate::oracle::{Check, Inputs, Oracle};

pub const CHECKS: &[Check] = &[
    ("dense layers", check_dense_layers),
    ("convolutional branches", check_branches),
    ("batch normalization", check_batch_norm),
    ("elementwise layers", check_elementwise_layers),
    ("cross entropy", check_cross_entropy),
    ("gathering and copying", check_movement),
];

const LANES: usize = 3;
const TOLERANCE: f64 = 1e-5;

#[derive(Clone, Copy, Debug)]
enum Optimizer {
    Nesterov,
    Adam,
}
use Optimizer::{Adam, Nesterov};

/// The first lane is full, the second is partial and the third is idle.
fn is_real(lane: usize, row: usize) -> bool {
    row < [usize::MAX, 5, 0][lane]
}

fn sample_step(inputs: &Inputs, batch: usize) -> Result<Step> {
    Ok(Step {
        mask: inputs.sample_with((LANES, batch), |index, _| is_real(index / batch, index % batch).into())?,
        keys: inputs.sample_indices(u32::MAX, LANES)?,
        statistics_rates: inputs.sample_range(0.0..1.0, (LANES, 1))?,
        optimizer_settings: inputs.sample_range(0.1..0.9, (LANES, OptimizerSettings::LEN))?,
    })
}

/// Like any gradient, it is 0 on padding.
fn sample_gradient(inputs: &Inputs, features: usize, batch: usize) -> Result<Tensor> {
    let apply_mask =
        |index, value| if is_real(index / batch / features, index % batch) { value } else { 0.0 };
    inputs.sample_with((LANES, features, batch), apply_mask)
}

fn sample_parameter(inputs: &Inputs, optimizer: Optimizer, lane_dims: &[usize]) -> Result<Parameter> {
    let dims = &[&[LANES], lane_dims].concat()[..];
    let state = match optimizer {
        Nesterov => OptimizerState::Nesterov { velocity: inputs.sample(dims)? },
        Adam => {
            OptimizerState::Adam { mean: inputs.sample(dims)?, square: inputs.sample_range(0.0..1.0, dims)? }
        }
    };
    Ok(Parameter::new(inputs.sample(dims)?, state))
}

fn sample_norm(inputs: &Inputs, optimizer: Optimizer, channels: usize) -> Result<BatchNorm> {
    let sample_statistics = || -> Result<_> {
        Ok(Statistics {
            mean: inputs.sample((LANES, channels))?,
            variance: inputs.sample_range(0.5..1.5, (LANES, channels))?,
        })
    };
    Ok(BatchNorm {
        gain: sample_parameter(inputs, optimizer, &[channels])?,
        shift: sample_parameter(inputs, optimizer, &[channels])?,
        batch: sample_statistics()?,
        running: sample_statistics()?,
        epsilon: 1e-3,
    })
}

fn list_tensors(parameter: &Parameter) -> impl Iterator<Item = Tensor> {
    parameter.get_moments().into_iter().flatten().chain([&parameter.values]).cloned()
}

fn list_norm_tensors(
    BatchNorm { gain, shift, batch, running, .. }: &BatchNorm,
) -> impl Iterator<Item = Tensor> {
    let statistics = [&batch.mean, &batch.variance, &running.mean, &running.variance];
    list_tensors(gain).chain(list_tensors(shift)).chain(statistics.into_iter().cloned())
}

fn check_dense_layers(oracle: &Oracle) -> Result<()> {
    // Inputs, inputs that get a gradient, outputs and batch size.
    let startup_cases =
        [(72, 40, 37, 32, Nesterov), (7, 7, 5, 64, Nesterov), (35, 0, 9, 32, Adam), (36, 18, 13, 64, Adam)];
    let other_cases = [
        (1, 1, 1, 32, Nesterov),
        (1, 1, 1, 32, Adam),
        (33, 17, 13, 32, Nesterov),
        (100, 50, 70, 32, Adam),
        (64, 32, 48, 96, Nesterov),
        (70, 0, 150, 96, Adam),
        (2100, 1050, 67, 32, Nesterov),
        (2100, 1050, 67, 32, Adam),
        (2050, 2050, 35, 64, Nesterov),
    ];
    oracle.compare_cases(TOLERANCE, &startup_cases, &other_cases, |kernels, inputs, case| {
        let (input_count, gradient_count, output_count, batch, optimizer) = case;
        let weights = sample_parameter(inputs, optimizer, &[output_count, input_count])?;
        let bias = sample_parameter(inputs, optimizer, &[output_count])?;
        let input = inputs.sample((LANES, input_count, batch))?;
        let output = inputs.sample((LANES, output_count, batch))?;
        let input_gradient =
            (gradient_count > 0).then(|| inputs.sample((LANES, gradient_count, batch))).transpose()?;
        let gradient = sample_gradient(inputs, output_count, batch)?;
        let settings = sample_step(inputs, batch)?.optimizer_settings;
        kernels.dense(&weights.values, &bias.values, &input, &output)?;
        kernels.dense_backward([&weights, &bias], &settings, &input, &gradient, input_gradient.as_ref())?;
        Ok(list_tensors(&weights).chain(list_tensors(&bias)).chain([output]).chain(input_gradient).collect())
    })
}

fn sample_branch(
    inputs: &Inputs,
    optimizer: Optimizer,
    window: Window,
    filters: usize,
    batch: usize,
) -> Result<Branch> {
    let [responses, rectified, normalized] =
        inputs.sample_many((LANES, window.positions() * filters, batch))?;
    Ok(Branch {
        window,
        noise_salt: 0xfedc_ba98 + filters as u32,
        weights: sample_parameter(inputs, optimizer, &[filters, window.taps()])?,
        bias: sample_parameter(inputs, optimizer, &[filters])?,
        norm: sample_norm(inputs, optimizer, filters)?,
        noisy_input: inputs.sample((LANES, window.length * window.channels, batch))?,
        responses,
        rectified,
        normalized,
        pooled: inputs.sample((LANES, window.positions() / 2 * filters, batch))?,
    })
}

fn check_branches(oracle: &Oracle) -> Result<()> {
    // Length, channels, batch size, and each branch's filters, kernel and stride.
    let startup_cases: [(_, _, _, &[_], _); _] = [(19, 2, 32, &[(5, 4, 3), (2, 7, 2)], Nesterov)];
    let other_cases: [(_, _, _, &[_], _); _] = [
        (128, 1, 32, &[(16, 8, 4), (24, 12, 6), (32, 16, 8)], Nesterov),
        (37, 3, 64, &[(5, 12, 6), (7, 16, 8)], Adam),
        (9, 2, 96, &[(1, 2, 3)], Nesterov),
        (2, 1, 32, &[(9, 5, 1)], Adam),
        (6, 1, 32, &[(3, 2, 2); 18], Nesterov),
    ];
    // Noise comes from transcendental functions, whose last bits differ between backends.
    oracle.compare_cases(1e-4, &startup_cases, &other_cases, |kernels, inputs, case| {
        let (length, channels, batch, shapes, optimizer) = case;
        let branches = shapes.iter().map(|&(filters, kernel, stride)| {
            sample_branch(inputs, optimizer, Window { length, channels, kernel, stride }, filters, batch)
        });
        let [input, shortcut] = inputs.sample_many((LANES, length * channels, batch))?;
        let layer =
            Branches { branches: branches.collect::<Result<_>>()?, noise: 0.5, shortcut_salt: 7, shortcut };
        let learned_count = layer.count_learned_features()?;
        let mut results =
            Vec::from(inputs.sample_many::<2>((LANES, learned_count + length * channels, batch))?);
        let step = sample_step(inputs, batch)?;
        kernels.branches_forward(&layer, None, &input, &results[0])?;
        kernels.branches_forward(&layer, Some(&step), &input, &results[1])?;
        kernels.branches_backward(&layer, &step, &sample_gradient(inputs, learned_count, batch)?)?;
        for Branch { weights, bias, norm, .. } in &layer.branches {
            results.extend(list_tensors(weights).chain(list_tensors(bias)).chain(list_norm_tensors(norm)));
        }
        Ok(results)
    })
}

fn check_batch_norm(oracle: &Oracle) -> Result<()> {
    // Positions, channels and batch size. PReLU follows where there is one position.
    let startup_cases = [(1, 11, 32, Nesterov), (3, 5, 64, Adam)];
    let other_cases = [(1, 1, 32, Adam), (1, 37, 64, Nesterov), (11, 5, 32, Nesterov)];
    oracle.compare_cases(
        TOLERANCE,
        &startup_cases,
        &other_cases,
        |kernels, inputs, (positions, channels, batch, optimizer)| {
            let [input, normalized, inferred, trained] =
                inputs.sample_many((LANES, positions * channels, batch))?;
            let norm = sample_norm(inputs, optimizer, channels)?;
            let prelu =
                Prelu { slopes: sample_parameter(inputs, optimizer, &[channels])?, input: normalized };
            let used_prelu = (positions == 1).then_some(&prelu);
            let (step, gradient) =
                (sample_step(inputs, batch)?, sample_gradient(inputs, positions * channels, batch)?);
            kernels.batch_norm(&norm, used_prelu, None, &input, &inferred)?;
            kernels.batch_norm(&norm, used_prelu, Some(&step), &input, &trained)?;
            kernels.batch_norm_backward(&norm, used_prelu, &step, &input, &gradient)?;
            Ok(list_norm_tensors(&norm)
                .chain(list_tensors(&prelu.slopes))
                .chain([inferred, trained, gradient])
                .collect())
        },
    )
}

fn check_elementwise_layers(oracle: &Oracle) -> Result<()> {
    let other_cases = [(2, 1, 32, Nesterov), (70, 16, 64, Nesterov)];
    oracle.compare_cases(
        TOLERANCE,
        &[(7, 3, 32, Adam)],
        &other_cases,
        |kernels, inputs, (positions, channels, batch, optimizer)| {
            let [input, rectified, gradient, dropped, copied, normalized] =
                inputs.sample_many((LANES, positions * channels, batch))?;
            let step = sample_step(inputs, batch)?;
            let BatchNorm { gain, shift, running: Statistics { mean, variance }, epsilon, .. } =
                &sample_norm(inputs, optimizer, channels)?;
            kernels.relu(&input, &rectified)?;
            kernels.relu_backward(&rectified, &gradient)?;
            kernels.dropout(
                Some(RandomStream { keys: &step.keys, salt: 0xfedc_ba98 }),
                0.3,
                &input,
                &dropped,
            )?;
            kernels.dropout(None, 0.3, &input, &copied)?;
            let normalization = Normalization { mean, variance, gain: &gain.values, epsilon: *epsilon };
            kernels.normalize(normalization, &shift.values, &input, &normalized)?;
            kernels.update_parameter(shift, &step.optimizer_settings, |sums| {
                kernels.sum_channels(&input, sums)
            })?;
            Ok(list_tensors(shift).chain([rectified, gradient, dropped, copied, normalized]).collect())
        },
    )
}

fn check_cross_entropy(oracle: &Oracle) -> Result<()> {
    // Classes, batch size and the range of the logits. They are rounded, so that some tie.
    let other_cases = [(2, 32, 1.0), (15, 64, 10.0), (101, 32, 500.0)];
    oracle.compare_cases(
        TOLERANCE,
        &[(35, 32, 3.0)],
        &other_cases,
        |kernels, inputs, (classes, batch, range)| {
            let logits = inputs.sample_with((LANES, classes, batch), |_, value| (value * range).round())?;
            let gradient = inputs.sample((LANES, classes, batch))?;
            let labels = inputs.sample_indices(classes as u32, (LANES, batch))?;
            let [losses, hits] = inputs.sample_many((LANES, batch))?;
            kernels.cross_entropy(
                &logits,
                &labels,
                &sample_step(inputs, batch)?.mask,
                [&losses, &hits],
                &gradient,
            )?;
            Ok(vec![losses, hits, gradient])
        },
    )
}

fn check_movement(oracle: &Oracle) -> Result<()> {
    const ROWS: usize = 50;
    let other_cases = [(19, 1, 64, false), (1, 3, 32, true)];
    oracle.compare_cases(
        TOLERANCE,
        &[(7, 2, 32, true)],
        &other_cases,
        |kernels, inputs, (length, channels, batch, is_closed)| {
            let features = length * channels;
            let [gathered, shifted] = inputs.sample_many((LANES, features, batch))?;
            let [values, scattered] = inputs.sample_many((LANES, ROWS, features))?;
            let rows = inputs.sample_indices(ROWS as u32, (LANES, batch))?;
            kernels.gather_batch(&values, &rows, &gathered)?;
            kernels.scatter_batch(&gathered, &scattered, ROWS - 20)?;

            let [center, scale] = inputs.sample_many((LANES, features))?;
            let values =
                inputs.sample_with(values.shape(), |_, value| if value > 0.8 { f32::NAN } else { value })?;
            let table = SeriesTable { values, center, scale, limit: 0.5, channels, is_closed };
            let shifts = (0..(LANES * batch) as i32).flat_map(|index| {
                SeriesShift {
                    start: index % 7 - 3,
                    direction: index % 2 * 2 - 1,
                    length: index % (length as i32 + 1),
                }
                .to_array()
            });
            let shifts = kernels.upload(Vec::from_iter(shifts), (LANES, batch, SeriesShift::LEN))?;
            kernels.gather_shifted_batch(&table, &rows, &shifts, &shifted)?;

            let copies = vec![inputs.sample(gathered.shape())?, inputs.sample(scattered.shape())?];
            kernels.copy_lanes(&[2, 0], &[gathered.clone(), scattered.clone()], &copies)?;
            Ok([vec![gathered, scattered, shifted], copies].concat())
        },
    )
}
