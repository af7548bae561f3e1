//! What explaining any model of series comes to: where a row speaks for its class, and what a class would
//! ideally look like.

use std::ops::Range;

use arbora_kernels::Kernels;
use ndarray::{Array1, Array2, Array3, ArrayRef1, ArrayRef3};
use serde::{Deserialize, Serialize};

use super::Learner;
use crate::metrics::best_classes;
use crate::{Model, Result};

/// A trained model, and the rows on which it is to be explained.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub model: &'a Model,
    pub series: &'a ArrayRef3<f32>,
}

impl Case<'_> {
    /// Grad-CAM of each row, for the class that the model predicts.
    pub fn relevance(self, kernels: &Kernels) -> Result<Vec<Relevance>> {
        let Model { description, arrays } = self.model;
        let learner = Learner::of(kernels, description)?;
        let classes = best_classes(&learner.scores(arrays, &[description.head], self.series)?[0]);
        match learner {
            Learner::Convnet(convnet) => convnet.relevance(self, &classes),
            Learner::Flim1d(flim1d) => flim1d.relevance(self, &classes),
        }
    }

    /// Activation maximisation of those of these classes that the model has. It may start from one of the rows.
    pub fn ideals(self, kernels: &Kernels, classes: Range<usize>) -> Result<Vec<Ideal>> {
        let Model { description, arrays } = self.model;
        let classes = Vec::from_iter(classes.start..classes.end.min(description.classes.len()));
        match Learner::of(kernels, description)? {
            Learner::Convnet(convnet) => convnet.ideals(arrays, &classes),
            Learner::Flim1d(flim1d) => flim1d.ideals(self, &classes),
        }
    }
}

/// Grad-CAM of one row, for the class that was predicted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Relevance {
    pub class: u32,
    /// The name of each part of the model, and what it adds to the class's lead at each position.
    pub parts: Vec<(String, Array1<f32>)>,
}

impl Relevance {
    pub fn total(&self) -> Array1<f32> {
        self.parts.iter().map(|(_, part)| part.clone()).reduce(|total, part| total + part).unwrap_or_default()
    }
}

/// Activation maximisation of one class. Series are `[channels, length]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ideal {
    pub start: Array2<f32>,
    pub series: Array2<f32>,
    /// The class's score for each of the two.
    pub scores: [f32; 2],
}

/// Shares `value` evenly among the `width` places from `first`. Past the ends they wrap around, or are cut off.
pub(crate) fn spread(map: &mut ArrayRef1<f32>, value: f32, first: isize, width: usize, wraps: bool) {
    let (length, end) = (map.len() as isize, first + width as isize);
    let places = if wraps { first..end } else { first.max(0)..end.min(length) };
    let share = value / places.len() as f32;
    places.for_each(|place| map[place.rem_euclid(length) as usize] += share);
}

/// Climbs from zeros, `[rows, channels, length]`, with penalties on roughness and on size. Each row's gradient
/// is scaled to a mean square of 1, so the penalties weigh the same against any model's scores.
pub(crate) fn ascend(
    dim: (usize, usize, usize),
    closed: bool,
    mut gradient: impl FnMut(&ArrayRef3<f32>) -> Result<Array3<f32>>,
) -> Result<Array3<f32>> {
    const STEPS: usize = 40;
    const RATE: f32 = 0.1;
    const ROUGHNESS: f32 = 0.25;
    const SIZE: f32 = 0.03;
    let (mut changes, last) = (Array3::zeros(dim), dim.2 - 1);
    let (before_first, after_last) = if closed { (last, 0) } else { (0, last) };
    for _ in 0..STEPS {
        for (slope, mut change) in gradient(&changes)?.outer_iter().zip(changes.outer_iter_mut()) {
            let size = slope.pow2().mean().unwrap_or(0.0).sqrt();
            change.scaled_add(RATE / size.max(1e-20), &slope);
        }
        changes = Array3::from_shape_fn(dim, |(row, channel, at)| {
            let value = |at: usize| changes[(row, channel, at)];
            let before = value(at.checked_sub(1).unwrap_or(before_first));
            let after = value(if at < last { at + 1 } else { after_last });
            (1.0 - SIZE) * value(at) + ROUGHNESS * (before + after - 2.0 * value(at))
        });
    }
    Ok(changes)
}
