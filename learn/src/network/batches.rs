//! Batches: planned on the host for a whole epoch, and staged in device buffers whose addresses never change.

use arbora_kernels::{BATCH_MULTIPLE, Kernels, OptimizerSettings, Step};
use candle_core::{DType, Result, Tensor};
use rand::RngExt;

use super::Training;
use super::optimizer::compute_step_settings;
use crate::Seed;

/// The most batches that are on the device at once, and so the most steps in one graph.
pub const MAX_STAGED_BATCHES: usize = 64;

/// Where a network's input comes from. It may be computed on demand, and differ from one pass to the next.
pub trait Source {
    /// Prepares on the host for training on `batches`, which are then staged in this order.
    fn stage(&self, _kernels: &Kernels, _batches: &[Batch]) -> crate::Result<()> {
        Ok(())
    }

    /// Writes the rows of `batch` into `input`, `[lanes, inputs, batch]`. Padding may hold any finite values.
    fn fill(
        &self,
        kernels: &Kernels,
        batch: &Batch,
        staged: &StagedBatch,
        is_training: bool,
        input: &Tensor,
    ) -> crate::Result<()>;

    /// Whether [`Self::fill`] ignores `batch`, and meets the conditions of [`Kernels::run_as_graph`].
    fn is_capturable(&self) -> bool;
}

/// A table, `[lanes, rows, inputs]`.
impl Source for Tensor {
    fn fill(
        &self,
        kernels: &Kernels,
        _: &Batch,
        staged: &StagedBatch,
        _: bool,
        input: &Tensor,
    ) -> crate::Result<()> {
        Ok(kernels.gather_batch(self, &staged.rows, input)?)
    }

    fn is_capturable(&self) -> bool {
        true
    }
}

/// One lane's rows for one pass, in order.
pub struct LanePass<'a> {
    pub rows: &'a [usize],
    pub labels: &'a [u32],
    pub seed: Seed,
    pub epoch: usize,
    /// The epoch in which the lane's learning rate first dropped.
    pub first_drop: Option<usize>,
}

/// One step of all lanes. Each vector runs through the lanes, and is laid out as its tensor in [`StagedBatch`].
#[derive(Default)]
pub struct Batch {
    rows: Vec<u32>,
    labels: Vec<u32>,
    mask: Vec<f32>,
    keys: Vec<u32>,
    statistics_rates: Vec<f32>,
    optimizer_settings: Vec<f32>,
}

impl Batch {
    /// The number of rows in each lane, padding included.
    pub fn padded_size(&self) -> usize {
        self.rows.len() / self.keys.len().max(1)
    }

    /// The real rows of `lane`, and the seed of their augmentation.
    pub fn get_lane(&self, lane: usize) -> (Vec<usize>, Seed) {
        let indices = (lane * self.padded_size()..(lane + 1) * self.padded_size())
            .filter(|&index| self.mask[index] > 0.0);
        (indices.map(|index| self.rows[index] as usize).collect(), Seed(self.keys[lane].into()))
    }

    /// A lane that has run out of rows gets an empty batch, with settings that change nothing.
    fn push_lane(&mut self, lane: &LanePass, step: usize, training: &Training) {
        let rows = lane.rows.chunks(training.batch).nth(step).unwrap_or_default();
        self.rows.extend(rows.iter().map(|&row| row as u32));
        self.labels.extend(rows.iter().map(|&row| lane.labels[row]));
        self.mask.extend(rows.iter().map(|_| 1.0));
        self.keys.push(lane.seed.numbered(step).rng().random());
        let padded_len = self.keys.len() * training.batch.next_multiple_of(BATCH_MULTIPLE);
        self.rows.resize(padded_len, 0);
        self.labels.resize(padded_len, 0);
        self.mask.resize(padded_len, 0.0);

        let steps_per_epoch = lane.rows.len().div_ceil(training.batch);
        let global_step = lane.epoch * steps_per_epoch + step;
        let (statistics_rate, settings) = if rows.is_empty() {
            (0.0, OptimizerSettings::IDLE)
        } else {
            let rate = training.get_learning_rate(global_step, steps_per_epoch, lane.first_drop);
            (training.get_statistics_rate(global_step), compute_step_settings(training, rate, global_step))
        };
        self.statistics_rates.push(statistics_rate);
        self.optimizer_settings.extend(settings.to_array());
    }
}

/// The batches of one pass, in which the lanes move in lockstep.
pub fn plan_batches(lanes: &[LanePass], training: &Training) -> Vec<Batch> {
    let step_count = lanes.iter().map(|lane| lane.rows.len().div_ceil(training.batch)).max().unwrap_or(0);
    let plan_batch = |step| {
        let mut batch = Batch::default();
        lanes.iter().for_each(|lane| batch.push_lane(lane, step, training));
        batch
    };
    (0..step_count).map(plan_batch).collect()
}

/// A [`Batch`] on the device.
pub struct StagedBatch {
    /// Its index among the batches that were staged together.
    pub index: usize,
    /// Both are `[lanes, batch]`, `u32`.
    pub rows: Tensor,
    pub labels: Tensor,
    pub step: Step,
}

/// Each tensor is that of a [`StagedBatch`], with a leading axis of [`MAX_STAGED_BATCHES`].
pub struct BatchBuffers {
    rows: Tensor,
    labels: Tensor,
    steps: Step,
}

impl BatchBuffers {
    pub fn new(kernels: &Kernels, lane_count: usize, padded_size: usize) -> Result<Self> {
        let create = |dims: &[usize], dtype| {
            Tensor::zeros([&[MAX_STAGED_BATCHES, lane_count], dims].concat(), dtype, kernels.device())
        };
        let steps = Step {
            mask: create(&[padded_size], DType::F32)?,
            keys: create(&[], DType::U32)?,
            statistics_rates: create(&[1], DType::F32)?,
            optimizer_settings: create(&[OptimizerSettings::LEN], DType::F32)?,
        };
        Ok(Self {
            rows: create(&[padded_size], DType::U32)?,
            labels: create(&[padded_size], DType::U32)?,
            steps,
        })
    }

    /// Overwrites the first of the staged batches with `batches`.
    pub fn stage(&self, kernels: &Kernels, batches: &[Batch]) -> Result<()> {
        macro_rules! write_fields {
            ($owner:expr, $($field:ident),*) => {$(
                let values = Vec::from_iter(batches.iter().map(|batch| &batch.$field[..])).concat();
                kernels.write(&$owner.$field.narrow(0, 0, batches.len())?, &values)?;
            )*};
        }
        write_fields!(self, rows, labels);
        write_fields!(self.steps, mask, keys, statistics_rates, optimizer_settings);
        Ok(())
    }

    pub fn get(&self, index: usize) -> Result<StagedBatch> {
        let step = Step {
            mask: self.steps.mask.get(index)?,
            keys: self.steps.keys.get(index)?,
            statistics_rates: self.steps.statistics_rates.get(index)?,
            optimizer_settings: self.steps.optimizer_settings.get(index)?,
        };
        Ok(StagedBatch { index, rows: self.rows.get(index)?, labels: self.labels.get(index)?, step })
    }
}
