//! Training any model of series.

use arbora_learn::series::{Examples, Learner, Shape};
use arbora_learn::{Head, Recipe, Seed};
use ndarray::Ix3;
use serde::{Deserialize, Serialize};

use crate::{Blob, Error, Result, Site, Task, Trained, Values};

#[derive(Clone, Serialize, Deserialize)]
pub struct LabelledSeries {
    /// `[rows, channels, length]`.
    pub series: Values,
    pub labels: Blob<Vec<u32>>,
    pub classes: usize,
    /// Whether each series ends where it starts, as an outline does.
    pub closed: bool,
}

impl LabelledSeries {
    pub(crate) fn shape(&self) -> Result<Shape> {
        match self.series.shape[..] {
            [_, channels, length] => Ok(Shape { channels, length, closed: self.closed }),
            _ => Err(arbora_learn::Error::Malformed("series".to_owned()).into()),
        }
    }
}

/// How to train, whatever the rows.
#[derive(Clone, Serialize, Deserialize)]
pub struct Method {
    pub recipe: Recipe,
    pub heads: Vec<Head>,
    pub seed: Seed,
}

impl Method {
    /// The convnet's steps are too short to share among cores.
    pub(crate) fn slots(&self) -> usize {
        if matches!(self.recipe, Recipe::Flim1d(_)) { 16 } else { 1 }
    }

    pub(crate) fn learner<'a>(&'a self, site: &'a Site, data: &LabelledSeries) -> Result<Learner<'a>> {
        Ok(Learner::new(site.kernels, &self.recipe, data.shape()?, data.classes)?)
    }
}

#[derive(Serialize, Deserialize)]
pub struct FitSeries {
    pub data: LabelledSeries,
    pub method: Method,
}

impl Task for FitSeries {
    type Output = Trained;

    fn slots(&self) -> usize {
        self.method.slots()
    }

    fn run(self, site: &Site) -> Result<Trained> {
        let (series, labels) = (self.data.series.read::<Ix3>(site)?, self.data.labels.read(site)?);
        let examples = Examples { series: series.view(), labels: &labels, seed: self.method.seed };
        let learner = self.method.learner(site, &self.data)?;
        let fitted = learner.fit(&[examples], &self.method.heads, &|| site.context.is_cancelled())?.pop();
        let fitted = fitted.ok_or_else(|| Error::failed("training gave no model"))?;
        Ok(Trained { arrays: Blob::write(site, &fitted.arrays)?, notes: fitted.notes })
    }
}
