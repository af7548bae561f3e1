//! How a network is trained, and the rate that this gives each step.

use std::f32::consts::PI;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::recipe::within;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Training {
    pub epochs: usize,
    pub batch: usize,
    #[serde(rename = "optimiser")]
    pub optimizer: Optimizer,
    pub rate: f32,
    pub rate_decay: f32,
    /// Nesterov's momentum, or Adam's β₁.
    pub momentum: f32,
    pub weight_decay: f32,
    /// How much of their past the running statistics of batch normalization keep at each step.
    pub norm_momentum: f32,
    /// The fraction of the training rows that is held out to choose the epoch.
    pub hold_out: f64,
    pub schedule: Schedule,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Optimizer {
    Nesterov,
    Adam,
    /// Adam, with weights that decay apart from their gradients.
    AdamW,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Schedule {
    Constant,
    Steps(Steps),
    OneCycle,
}

/// The rate drops once `after` epochs are over and the last one reached `accuracy`, and then periodically.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Steps {
    pub after: usize,
    pub accuracy: f32,
    pub every: usize,
    pub factor: f32,
}

impl Default for Training {
    fn default() -> Self {
        Self {
            epochs: 60,
            batch: 32,
            optimizer: Optimizer::Nesterov,
            rate: 0.005,
            rate_decay: 1e-6,
            momentum: 0.9,
            weight_decay: 0.0,
            norm_momentum: 0.99,
            hold_out: 0.2,
            schedule: Schedule::Constant,
        }
    }
}

impl Default for Steps {
    fn default() -> Self {
        Self { after: 30, accuracy: 0.0, every: 5, factor: 0.1 }
    }
}

impl Training {
    pub(crate) fn check(&self) -> Result<()> {
        within("epochs", self.epochs, 1..=1_000_000)?;
        within("batch", self.batch, 2..=4096)?;
        within("rate", self.rate, 1e-9..=1e9)?;
        within("rate_decay", self.rate_decay, 0.0..=1.0)?;
        within("momentum", self.momentum, 0.0..=0.9999)?;
        within("weight_decay", self.weight_decay, 0.0..=10.0)?;
        within("norm_momentum", self.norm_momentum, 0.0..=0.9999)?;
        if let Schedule::Steps(Steps { accuracy, every, factor, .. }) = self.schedule {
            within("accuracy", accuracy, 0.0..=1.0)?;
            within("every", every, 1..=1_000_000)?;
            within("factor", factor, 0.0..=1.0)?;
        }
        within("hold_out", self.hold_out, 0.0..=0.5)
    }

    /// Whether the rate starts to step down once `epochs` are over, the last with this accuracy.
    pub(super) fn drops_after(&self, epochs: usize, accuracy: f32) -> bool {
        matches!(self.schedule, Schedule::Steps(steps) if epochs >= steps.after && accuracy >= steps.accuracy)
    }

    pub(super) fn get_learning_rate(
        &self,
        step: usize,
        steps_per_epoch: usize,
        first_drop: Option<usize>,
    ) -> f32 {
        let multiplier = match (self.schedule, first_drop) {
            (Schedule::Steps(Steps { every, factor, .. }), Some(first)) => {
                factor.powi(1 + ((step / steps_per_epoch).saturating_sub(first) / every) as i32)
            }
            (Schedule::OneCycle, _) => {
                compute_one_cycle(step as f32 / (self.epochs * steps_per_epoch) as f32)
            }
            _ => 1.0,
        };
        multiplier * self.rate / (1.0 + self.rate_decay * step as f32)
    }

    /// The weight of a batch in running statistics. It is bias-corrected, so that the initial statistics get no weight. A tiny data set
    /// would otherwise end its training before they fade.
    pub(super) fn get_statistics_rate(&self, step: usize) -> f32 {
        (1.0 - self.norm_momentum) / (1.0 - self.norm_momentum.powf(step as f32 + 1.0))
    }
}

/// Smith's schedule: the fraction of the peak rate when this fraction of the steps is done.
fn compute_one_cycle(progress: f32) -> f32 {
    const START: f32 = 1.0 / 25.0;
    const RISE: f32 = 0.3;
    let ease = |from: f32, to: f32, fraction: f32| to + (from - to) * (1.0 + (PI * fraction).cos()) / 2.0;
    if progress < RISE {
        ease(START, 1.0, progress / RISE)
    } else {
        ease(1.0, 0.0, (progress - RISE) / (1.0 - RISE))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rates(schedule: Schedule, first_drop: Option<usize>, steps: [usize; 4]) -> [f32; 4] {
        let training = Training { epochs: 100, rate: 1.0, rate_decay: 0.0, schedule, ..Training::default() };
        steps.map(|step| (training.get_learning_rate(step, 10, first_drop) * 1e3).round() / 1e3)
    }

    #[test]
    fn schedules_take_their_shapes() {
        assert_eq!(rates(Schedule::OneCycle, None, [0, 300, 650, 999]), [0.04, 1.0, 0.5, 0.0]);
        let steps = Schedule::Steps(Steps::default());
        assert_eq!(rates(steps, None, [0, 300, 650, 999]), [1.0; 4]);
        assert_eq!(rates(steps, Some(32), [320, 369, 370, 420]), [0.1, 0.1, 0.01, 0.001]);
    }

    #[test]
    fn the_first_drop_waits_for_both_epochs_and_accuracy() {
        let schedule = Schedule::Steps(Steps { after: 3, accuracy: 0.95, ..Steps::default() });
        let training = Training { schedule, ..Training::default() };
        let drops =
            [(2, 1.0), (9, 0.9), (3, 0.95)].map(|(epochs, reached)| training.drops_after(epochs, reached));
        assert_eq!(drops, [false, false, true]);
    }
}
