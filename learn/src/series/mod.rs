//! Fitting and applying any model of series.

mod explanation;
mod gaps;

use arbora_kernels::Kernels;
use ndarray::{Array2, ArrayRef3, ArrayView3};
use serde::{Deserialize, Serialize};

pub use explanation::{Case, Ideal, Relevance};
pub(crate) use explanation::{ascend, spread};
pub(crate) use gaps::{bridge_gaps, own_length};

use crate::convnet::Convnet;
use crate::flim1d::Flim1d;
use crate::{Arrays, Description, Error, Head, Recipe, Result, Seed};

/// What one series looks like.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub channels: usize,
    pub length: usize,
    /// Whether its end joins its start, as an outline's does.
    pub closed: bool,
}

impl Shape {
    pub fn values(self) -> usize {
        self.channels.saturating_mul(self.length)
    }
}

/// The training rows of one model. Nothing else reaches anything that learns.
pub struct Examples<'a> {
    /// `[rows, channels, length]`. Gaps and the tails of shorter series are NaN.
    pub series: ArrayView3<'a, f32>,
    pub labels: &'a [u32],
    pub seed: Seed,
}

impl Examples<'_> {
    pub(crate) fn check(&self, classes: usize) -> Result<()> {
        let fit = self.series.dim().0 == self.labels.len()
            && self.labels.iter().all(|&label| (label as usize) < classes);
        fit.then_some(()).ok_or_else(|| Error::Malformed("labels".to_owned()))
    }
}

#[derive(Default)]
pub struct Fitted {
    pub arrays: Arrays,
    /// Where the recipe had to give way to the data.
    pub notes: Vec<String>,
    /// Empty for a model that has no epochs.
    pub curve: Vec<crate::Epoch>,
}

/// A recipe, made ready for one kind of series.
pub enum Learner<'a> {
    Convnet(Convnet<'a>),
    Flim1d(Flim1d<'a>),
}

impl<'a> Learner<'a> {
    pub fn new(kernels: &'a Kernels, recipe: &'a Recipe, shape: Shape, classes: usize) -> Result<Self> {
        match recipe {
            Recipe::Convnet(recipe) => Ok(Self::Convnet(Convnet::new(kernels, recipe, shape, classes)?)),
            Recipe::Flim1d(recipe) => Ok(Self::Flim1d(Flim1d::new(kernels, recipe, shape, classes)?)),
            Recipe::Flim(_) => Err(Error::NotForSeries { model: recipe.name() }),
        }
    }

    /// The one that made a stored model.
    pub fn of(
        kernels: &'a Kernels,
        Description { recipe, input, classes, .. }: &'a Description,
    ) -> Result<Self> {
        Self::new(
            kernels,
            recipe,
            input.series().ok_or(Error::NotForSeries { model: recipe.name() })?,
            classes.len(),
        )
    }

    /// A model for each set of examples. Networks train in lockstep.
    pub fn fit(
        &self,
        lanes: &[Examples],
        heads: &[Head],
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Vec<Fitted>> {
        match self {
            Self::Convnet(convnet) => convnet.fit(lanes, heads, is_cancelled),
            Self::Flim1d(flim1d) => lanes.iter().map(|examples| flim1d.fit(examples, is_cancelled)).collect(),
        }
    }

    /// For each head, every row's score for each class.
    pub fn scores(
        &self,
        arrays: &Arrays,
        heads: &[Head],
        series: &ArrayRef3<f32>,
    ) -> Result<Vec<Array2<f32>>> {
        match self {
            Self::Convnet(convnet) => convnet.scores(arrays, heads, series),
            Self::Flim1d(flim1d) => Ok(vec![flim1d.scores(arrays, series)?; heads.len()]),
        }
    }

    /// [`Self::scores`] for each pair of a model and its series. Networks run in lockstep.
    pub fn score_lanes(
        &self,
        lanes: &[(&Arrays, ArrayView3<f32>)],
        heads: &[Head],
    ) -> Result<Vec<Vec<Array2<f32>>>> {
        match self {
            Self::Convnet(convnet) => convnet.score_lanes(lanes, heads),
            Self::Flim1d(_) => {
                lanes.iter().map(|(arrays, series)| self.scores(arrays, heads, series)).collect()
            }
        }
    }

    /// Every row's learned features, as the heads see them. There may be thousands.
    pub fn features(&self, arrays: &Arrays, series: &ArrayRef3<f32>) -> Result<Array2<f32>> {
        match self {
            Self::Convnet(convnet) => convnet.features(arrays, series),
            Self::Flim1d(flim1d) => flim1d.features(arrays, series),
        }
    }
}
