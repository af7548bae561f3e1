//! What a model of series sees in some rows, and what it would most like to see.

use std::ops::Range;

use arbora_learn::Model;
use arbora_learn::series::{Case, Ideal, Relevance};
use ndarray::Ix3;
use serde::{Deserialize, Serialize};

use crate::{Blob, Result, Site, Task, Values};

#[derive(Serialize, Deserialize)]
pub struct FindRelevance {
    pub model: Blob<Model>,
    pub series: Values,
}

impl Task for FindRelevance {
    type Output = Blob<Vec<Relevance>>;

    fn run(self, site: &Site) -> Result<Self::Output> {
        let (model, series) = (self.model.keep(site)?, self.series.read::<Ix3>(site)?);
        Blob::write(site, &Case { model: &model, series: &series }.relevance(site.kernels)?)
    }
}

#[derive(Serialize, Deserialize)]
pub struct FindIdeals {
    pub model: Blob<Model>,
    pub series: Values,
    pub classes: Range<usize>,
}

impl Task for FindIdeals {
    type Output = Blob<Vec<Ideal>>;

    fn run(self, site: &Site) -> Result<Self::Output> {
        let (model, series) = (self.model.keep(site)?, self.series.read::<Ix3>(site)?);
        Blob::write(site, &Case { model: &model, series: &series }.ideals(site.kernels, self.classes)?)
    }
}
