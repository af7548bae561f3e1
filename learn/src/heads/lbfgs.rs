//! Limited-memory BFGS as a state machine: it names a point, and is told the value and gradient there.

use std::collections::VecDeque;

use ndarray::Array1;

const MEMORY: usize = 10;
const MAX_EVALUATIONS: usize = 1000;
/// The search ends when the last `MEMORY` steps together gained less than this share of the value.
const TOLERANCE: f64 = 1e-3;
/// A step must gain this share of what the slope promised.
const SUFFICIENT_GAIN: f64 = 1e-4;

pub struct Lbfgs {
    best: Option<Evaluated>,
    trial: Option<Array1<f64>>,
    history: VecDeque<Move>,
    evaluations: usize,
}

struct Evaluated {
    point: Array1<f64>,
    value: f64,
    gradient: Array1<f64>,
}

struct Move {
    step: Array1<f64>,
    gradient_change: Array1<f64>,
    curvature: f64,
    gain: f64,
}

impl Lbfgs {
    /// For a convex function that is never negative. It starts at the origin.
    pub fn new(dimensions: usize) -> Self {
        Self { best: None, trial: Some(Array1::zeros(dimensions)), history: VecDeque::new(), evaluations: 0 }
    }

    /// Where to evaluate next, until the search is over.
    pub fn trial(&self) -> Option<&Array1<f64>> {
        self.trial.as_ref()
    }

    pub fn best(&self) -> Option<&Array1<f64>> {
        self.best.as_ref().map(|best| &best.point)
    }

    pub fn observe(&mut self, value: f64, gradient: Array1<f64>) {
        let Some(point) = self.trial.take() else { return };
        self.evaluations += 1;
        if let Some(best) = &self.best {
            let step = &point - &best.point;
            let (promised, gain) = (-best.gradient.dot(&step), best.value - value);
            if gain < SUFFICIENT_GAIN * promised || gain.is_nan() {
                // Go back to the bottom of the parabola through what is known, unless rounding rules by now.
                let bottom = 0.5 * promised / (promised - gain);
                let share = if bottom > 0.01 { bottom.min(0.5) } else { 0.01 };
                let can_gain = promised > 1e-9 * best.value && self.evaluations < MAX_EVALUATIONS;
                self.trial = can_gain.then(|| &best.point + step * share);
                return;
            }
            let gradient_change = &gradient - &best.gradient;
            let curvature = step.dot(&gradient_change);
            if curvature > 0.0 {
                self.history.truncate(MEMORY - 1);
                self.history.push_front(Move { step, gradient_change, curvature, gain });
            }
        }
        let recent_gain: f64 = self.history.iter().map(|past| past.gain).sum();
        let is_settled = self.history.len() == MEMORY && recent_gain < TOLERANCE * value;
        if !is_settled && self.evaluations < MAX_EVALUATIONS && gradient.dot(&gradient) > 0.0 {
            self.trial = Some(&point - self.newton_step(value, &gradient));
        }
        self.best = Some(Evaluated { point, value, gradient });
    }

    /// The gradient times the estimate of the inverse Hessian.
    fn newton_step(&self, value: f64, gradient: &Array1<f64>) -> Array1<f64> {
        let mut step = gradient.clone();
        let mut shares = Vec::new();
        for past in &self.history {
            let share = past.step.dot(&step) / past.curvature;
            step.scaled_add(-share, &past.gradient_change);
            shares.push(share);
        }
        step *= match self.history.front() {
            Some(last) => last.curvature / last.gradient_change.dot(&last.gradient_change),
            None => value / gradient.dot(gradient),
        };
        for (past, share) in self.history.iter().zip(shares).rev() {
            let correction = past.gradient_change.dot(&step) / past.curvature;
            step.scaled_add(share - correction, &past.step);
        }
        step
    }
}
