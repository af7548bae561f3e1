//! Mapping features onto the plane, for a page.

use arbora_learn::{Seed, to_matrix, tsne};
use serde::{Deserialize, Serialize};

use crate::{Result, Site, Task, Values};

#[derive(Serialize, Deserialize)]
pub struct Embed {
    /// Shards of the rows that [`tsne::sample`] chose. Axes after the first are flattened.
    pub features: Vec<Values>,
    pub seed: Seed,
}

impl Task for Embed {
    type Output = Vec<[f32; 2]>;

    fn run(self, site: &Site) -> Result<Self::Output> {
        let features = to_matrix(&Values::read_stacked(&self.features, site)?)?;
        Ok(tsne::embed(site.kernels, &features, self.seed)?)
    }
}
