//! The linear SVM for features that stay in their shards: weights go out, and sums come back.

use arbora_kernels::Kernels;
use candle_core::Tensor;
use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use serde::{Deserialize, Serialize};

use super::lbfgs::Lbfgs;
use super::linear::{Linear, LinearSvm, decided_classes};
use crate::{Error, Result, Scaling, to_matrix, to_tensor};

/// Some rows' squared hinge loss, and its gradient for each decision function's weights and bias.
#[derive(Debug, Serialize, Deserialize)]
pub struct HingeSums {
    loss: f64,
    weights: Array2<f64>,
    biases: Array1<f64>,
}

impl HingeSums {
    /// A shard's answer to [`ShardedSvm::request`].
    pub fn of(
        kernels: &Kernels,
        linear: &Linear,
        features: &Tensor,
        labels: &[u32],
        classes: usize,
    ) -> Result<Self> {
        let mut slopes = linear.decisions(kernels, features)?;
        let mut loss = 0.0;
        for (row, &label) in slopes.rows_mut().into_iter().zip(labels) {
            for (decision, class) in row.into_iter().zip(decided_classes(classes)) {
                let sign = if label == class { 1.0 } else { -1.0 };
                let shortfall = (1.0 - sign * *decision).max(0.0);
                loss += f64::from(shortfall).powi(2);
                *decision = -2.0 * sign * shortfall;
            }
        }
        let weights = to_matrix(&kernels.mix_rows(&to_tensor(kernels, &slopes.t())?, features)?)?;
        Ok(Self { loss, weights: weights.mapv(f64::from), biases: slopes.mapv(f64::from).sum_axis(Axis(0)) })
    }
}

pub struct ShardedSvm {
    cost: f64,
    scaling: Scaling,
    /// The unknowns: a row for each decision function, its weights followed by its bias.
    shape: (usize, usize),
    search: Lbfgs,
}

impl ShardedSvm {
    pub fn new(problem: &LinearSvm, features: usize) -> Self {
        let shape = (decided_classes(problem.classes).len(), features + 1);
        Self {
            cost: problem.cost,
            scaling: problem.scaling.repeated(features),
            shape,
            search: Lbfgs::new(shape.0 * shape.1),
        }
    }

    /// The functions, of raw features, that every shard should evaluate next. `None` once they are fitted.
    pub fn request(&self) -> Result<Option<Linear>> {
        self.search.trial().map(|point| self.linear(point)).transpose()
    }

    /// Takes the shards' answers, in shard order.
    pub fn advance(&mut self, answers: &[HingeSums]) -> Result<()> {
        let Some(point) = self.search.trial() else { return Ok(()) };
        let (weights, (functions, width)) = (self.unknowns(point)?.slice_move(s![.., ..-1]), self.shape);
        let (mut loss, mut raw, mut biases) =
            (0.0, Array2::<f64>::zeros(weights.dim()), Array1::<f64>::zeros(functions));
        for answer in answers {
            if answer.weights.dim() != (functions, width - 1) || answer.biases.len() != functions {
                return Err(Error::Malformed("hinge sums".to_owned()));
            }
            loss += answer.loss;
            raw += &answer.weights;
            biases += &answer.biases;
        }
        let biases = biases.insert_axis(Axis(1));
        let standardised =
            (raw - &biases * &self.scaling.centre.mapv(f64::from)) * self.scaling.scale.mapv(f64::from);
        let gradient = ndarray::concatenate![
            Axis(1),
            standardised * self.cost + weights,
            biases * (self.cost * self.bias_unit())
        ];
        let value = 0.5 * weights.iter().map(|weight| weight * weight).sum::<f64>() + self.cost * loss;
        self.search.observe(value, gradient.iter().copied().collect());
        Ok(())
    }

    pub fn finish(&self) -> Result<Linear> {
        self.linear(self.search.best().ok_or(Error::Cancelled)?)
    }

    /// A bias is searched in larger units, so that it bends the loss about as much as the weights do.
    fn bias_unit(&self) -> f64 {
        (self.shape.1 as f64).powf(0.25)
    }

    fn unknowns<'a>(&self, point: &'a Array1<f64>) -> Result<ArrayView2<'a, f64>> {
        Ok(point.view().into_shape_with_order(self.shape)?)
    }

    fn linear(&self, point: &Array1<f64>) -> Result<Linear> {
        let unknowns = self.unknowns(point)?;
        let weights = unknowns.slice(s![.., ..-1]).mapv(|weight| weight as f32);
        let biases = unknowns.slice(s![.., -1]).mapv(|bias| (bias * self.bias_unit()) as f32);
        Ok(Linear { weights, biases }.absorbing(&self.scaling))
    }
}
