//! Trains every lane of a network, and keeps each lane's best epoch.

use candle_core::Tensor;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::batches::{Batch, LanePass, plan_batches};
use super::runner::{PassRunner, Phase, Totals};
use super::{Network, Source, Training};
use crate::folds::{Partition, classes_present, hold_out};
use crate::{Arrays, Error, Result, Seed};

/// The loss of fewer rows than this is too noisy to choose an epoch by.
const MIN_HELD_OUT_ROWS: usize = 8;

/// One point of a learning curve.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// Measured on the training batches, with their noise, dropout and augmentation.
    pub training: Fit,
    pub held_out: Option<Fit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fit {
    /// The mean cross-entropy.
    pub loss: f32,
    pub accuracy: f32,
}

impl Fit {
    fn from_totals(totals: &Totals, row_count: usize) -> Self {
        Self { loss: totals.loss / row_count as f32, accuracy: totals.hit_count / row_count as f32 }
    }
}

/// What one lane learns from: the first `labels.len()` rows of its source.
pub struct TrainingInput<'a> {
    labels: &'a [u32],
    seed: Seed,
    rows: Partition,
    initial_parameters: Arrays,
}

impl<'a> TrainingInput<'a> {
    pub fn new(labels: &'a [u32], seed: Seed, training: &Training) -> Result<Self> {
        let mut rows = hold_out(labels, training.hold_out, seed.named("hold-out"));
        if rows.held_out.len() < classes_present(labels)?.max(MIN_HELD_OUT_ROWS) {
            rows = Partition { kept: (0..labels.len()).collect(), held_out: Vec::new() };
        }
        Ok(Self { labels, seed, rows, initial_parameters: Arrays::default() })
    }

    /// The parameters that `initial_parameters` does not name start at random.
    pub fn with_initial_parameters(self, initial_parameters: Arrays) -> Self {
        Self { initial_parameters, ..self }
    }

    /// Without held-out rows, the last epoch is kept.
    pub fn has_held_out_rows(&self) -> bool {
        !self.rows.held_out.is_empty()
    }

    /// A last batch of one row is dropped, since it has no variance to be normalized by.
    fn count_epoch_rows(&self, batch_size: usize) -> usize {
        self.rows.kept.len() - usize::from(self.rows.kept.len() % batch_size == 1)
    }

    fn shuffle_rows(&self, epoch: usize, batch_size: usize) -> Vec<usize> {
        let mut rows = self.rows.kept.clone();
        rows.shuffle(&mut self.seed.named("order").numbered(epoch).rng());
        rows.truncate(self.count_epoch_rows(batch_size));
        rows
    }

    fn create_pass(&self, rows: &'a [usize], epoch: usize, first_drop: Option<usize>) -> LanePass<'a> {
        LanePass {
            rows,
            labels: self.labels,
            seed: self.seed.named("noise").numbered(epoch),
            epoch,
            first_drop,
        }
    }
}

/// Takes an input for each lane, and returns each lane's learning curve.
pub fn train(
    network: &Network,
    source: &dyn Source,
    inputs: &[TrainingInput],
    training: &Training,
    is_cancelled: &dyn Fn() -> bool,
) -> Result<Vec<Vec<Epoch>>> {
    network
        .parameters
        .initialize(&Vec::from_iter(inputs.iter().map(|input| (input.seed, &input.initial_parameters))))?;
    let mut runner = PassRunner::new(network, source, is_cancelled)?;
    let mut checkpoint = Checkpoint::new(network, inputs)?;
    let mut curves = vec![Vec::new(); inputs.len()];
    let mut first_drops = vec![None; inputs.len()];
    let validation_passes: Vec<_> =
        inputs.iter().map(|input| input.create_pass(&input.rows.held_out, 0, None)).collect();
    let validation_batches = plan_batches(&validation_passes, training);

    let mut batches = plan_epoch(inputs, training, 0, &first_drops);
    for epoch in 1..=training.epochs {
        runner.submit(Phase::Training, &batches)?;
        runner.submit(Phase::Validation, &validation_batches)?;
        // The next epoch is planned while a GPU computes, and again in the rare case that a learning rate drops.
        batches = plan_epoch(inputs, training, epoch, &first_drops);
        let mut has_dropped = false;
        for (lane, [trained, validated]) in runner.take_totals()?.iter().enumerate() {
            if !(trained.loss.is_finite() && validated.loss.is_finite()) {
                return Err(Error::Diverged { epoch });
            }
            let input = &inputs[lane];
            let point = Epoch {
                training: Fit::from_totals(trained, input.count_epoch_rows(training.batch)),
                held_out: input
                    .has_held_out_rows()
                    .then(|| Fit::from_totals(validated, input.rows.held_out.len())),
            };
            if first_drops[lane].is_none()
                && training.drops_after(epoch, point.held_out.unwrap_or(point.training).accuracy)
            {
                first_drops[lane] = Some(epoch);
                has_dropped = true;
            }
            curves[lane].push(point);
        }
        if has_dropped {
            batches = plan_epoch(inputs, training, epoch, &first_drops);
        }
        checkpoint.save_improved_lanes(&curves)?;
    }
    checkpoint.restore()?;
    Ok(curves)
}

/// `epoch` counts from 0.
fn plan_epoch(
    inputs: &[TrainingInput],
    training: &Training,
    epoch: usize,
    first_drops: &[Option<usize>],
) -> Vec<Batch> {
    let rows: Vec<_> = inputs.iter().map(|input| input.shuffle_rows(epoch, training.batch)).collect();
    let passes: Vec<_> = (0..inputs.len())
        .map(|lane| inputs[lane].create_pass(&rows[lane], epoch, first_drops[lane]))
        .collect();
    plan_batches(&passes, training)
}

/// Each lane's parameters as they were at its lowest held-out loss. They stay on the device.
struct Checkpoint<'a> {
    network: &'a Network,
    lowest_losses: Vec<f32>,
    /// Empty if no lane has held-out rows.
    tensors: Vec<Tensor>,
}

impl<'a> Checkpoint<'a> {
    fn new(network: &'a Network, inputs: &[TrainingInput]) -> Result<Self> {
        let mut tensors = Vec::new();
        if inputs.iter().any(TrainingInput::has_held_out_rows) {
            for tensor in network.parameters.list_tensors() {
                tensors.push(network.kernels.allocate(tensor.shape())?);
            }
        }
        Ok(Self { network, lowest_losses: vec![f32::INFINITY; inputs.len()], tensors })
    }

    fn save_improved_lanes(&mut self, curves: &[Vec<Epoch>]) -> Result<()> {
        let mut improved_lanes = Vec::new();
        for (lane, (curve, lowest_loss)) in curves.iter().zip(&mut self.lowest_losses).enumerate() {
            if let Some(fit) =
                curve.last().and_then(|point| point.held_out).filter(|fit| fit.loss < *lowest_loss)
            {
                *lowest_loss = fit.loss;
                improved_lanes.push(lane);
            }
        }
        Ok(self.network.kernels.copy_lanes(
            &improved_lanes,
            &self.network.parameters.list_tensors(),
            &self.tensors,
        )?)
    }

    /// A lane that was never saved keeps its last epoch.
    fn restore(self) -> Result<()> {
        let saved_lanes: Vec<_> =
            (0..self.lowest_losses.len()).filter(|&lane| self.lowest_losses[lane].is_finite()).collect();
        Ok(self.network.kernels.copy_lanes(
            &saved_lanes,
            &self.tensors,
            &self.network.parameters.list_tensors(),
        )?)
    }
}
