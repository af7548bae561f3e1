//! Passes of a network over batches. On a GPU, they are graphs that the host submits without waiting.

use std::collections::HashMap;

use arbora_kernels::{Graph, download, with_denormals_flushed};
use candle_core::Tensor;

use super::batches::{Batch, BatchBuffers, MAX_STAGED_BATCHES};
use super::{Layer, Network, Source};
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Phase {
    Training,
    Validation,
}

/// Sums over one lane's rows in one phase.
pub struct Totals {
    pub loss: f32,
    pub hit_count: f32,
}

pub struct PassRunner<'a> {
    network: &'a Network,
    source: &'a dyn Source,
    is_cancelled: &'a dyn Fn() -> bool,
    buffers: BatchBuffers,
    logit_gradient: Tensor,
    /// `[phases, 2, lanes, batch]`: the losses and the hits at each index of a batch.
    totals: Tensor,
    /// By phase and number of batches.
    graphs: HashMap<(Phase, usize), Graph>,
}

impl<'a> PassRunner<'a> {
    pub fn new(
        network: &'a Network,
        source: &'a dyn Source,
        is_cancelled: &'a dyn Fn() -> bool,
    ) -> Result<Self> {
        let kernels = &network.kernels;
        let logit_gradient = kernels.zeros(network.top.output().shape())?;
        let (lane_count, _, padded_size) = logit_gradient.dims3()?;
        let buffers = BatchBuffers::new(kernels, lane_count, padded_size)?;
        let totals = kernels.zeros((2, 2, lane_count, padded_size))?;
        Ok(Self { network, source, is_cancelled, buffers, logit_gradient, totals, graphs: HashMap::new() })
    }

    /// Submits a pass over `batches`, which adds to the totals of `phase`.
    pub fn submit(&mut self, phase: Phase, batches: &[Batch]) -> Result<()> {
        let Network { kernels, body, top, .. } = self.network;
        let is_capturable = self.source.is_capturable() && body.is_capturable() && top.is_capturable();
        for batches in batches.chunks(MAX_STAGED_BATCHES) {
            self.check_cancellation()?;
            self.buffers.stage(kernels, batches)?;
            if phase == Phase::Training {
                self.source.stage(kernels, batches)?;
            }
            let key = (phase, batches.len());
            let mut graph = self.graphs.remove(&key).unwrap_or_default();
            let run_steps = || with_denormals_flushed(|| self.run_steps(phase, batches));
            if is_capturable { kernels.run_as_graph(&mut graph, run_steps) } else { run_steps() }?;
            self.graphs.insert(key, graph);
        }
        Ok(())
    }

    fn run_steps(&self, phase: Phase, batches: &[Batch]) -> Result<()> {
        let (network, kernels) = (self.network, &self.network.kernels);
        let totals = self.totals.get(phase as usize)?;
        let (losses, hits) = (totals.get(0)?, totals.get(1)?);
        for (index, batch) in batches.iter().enumerate() {
            self.check_cancellation()?;
            let staged = self.buffers.get(index)?;
            let training_step = (phase == Phase::Training).then_some(&staged.step);
            self.source.fill(kernels, batch, &staged, training_step.is_some(), &network.input)?;
            let logits = network.forward_batch(training_step)?;
            kernels.cross_entropy(
                logits,
                &staged.labels,
                &staged.step.mask,
                [&losses, &hits],
                &self.logit_gradient,
            )?;
            if let Some(step) = training_step {
                network.backward(&self.logit_gradient, step)?;
            }
        }
        Ok(())
    }

    fn check_cancellation(&self) -> Result<()> {
        if (self.is_cancelled)() { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Waits for the submitted passes, returns each lane's totals in training and in validation, and resets them.
    pub fn take_totals(&self) -> Result<Vec<[Totals; 2]>> {
        let (_, _, lane_count, padded_size) = self.totals.dims4()?;
        let values = download::<f32>(&self.totals)?;
        self.network.kernels.write(&self.totals, &vec![0f32; values.len()])?;
        let sums: Vec<f32> = values.chunks_exact(padded_size).map(|batch| batch.iter().sum()).collect();
        let get_totals = |lane: usize, phase: usize| Totals {
            loss: sums[2 * phase * lane_count + lane],
            hit_count: sums[(2 * phase + 1) * lane_count + lane],
        };
        Ok((0..lane_count).map(|lane| [0, 1].map(|phase| get_totals(lane, phase))).collect())
    }
}
