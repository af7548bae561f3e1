use arbora_kernels::{FILTER_MULTIPLE, STATISTIC_COUNT};
use serde::{Deserialize, Serialize};

use crate::recipe::within;
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    /// How many dilations the values get, and the steps between them too.
    pub dilations: usize,
    /// At each dilation.
    pub filters: usize,
    pub kernel: usize,
    /// How many patches k-means sees for each bank of filters, and for how many rounds.
    pub patches: usize,
    pub rounds: usize,
    /// Besides counting responses, banks weigh them by cosines with so many half periods, taken in turn.
    pub waves: Vec<f32>,
    /// How strongly a feature is weighted by how well it alone tells the classes apart.
    pub emphasis: f64,
    /// Whether a series and its mirror image are to have the same features. Unless it is set, only
    /// outlines are, since a leaf may lie either side up.
    pub flip: Option<bool>,
    /// What ridge regression chooses from, in units of a row's mean squared length.
    pub penalties: Vec<f32>,
}

impl Default for Recipe {
    fn default() -> Self {
        Self {
            dilations: 12,
            filters: 64,
            kernel: 9,
            patches: 768,
            rounds: 3,
            waves: vec![2.0, 3.0],
            emphasis: 0.5,
            flip: None,
            penalties: vec![0.003, 0.1, 1.0, 10.0],
        }
    }
}

impl Recipe {
    pub(crate) fn check(&self) -> Result<()> {
        within("dilations", self.dilations, 1..=64)?;
        within("filters", self.filters, FILTER_MULTIPLE..=1024)?;
        if !self.filters.is_multiple_of(FILTER_MULTIPLE) {
            return Err(Error::NotAMultiple { setting: "filters", value: self.filters, of: FILTER_MULTIPLE });
        }
        within("kernel", self.kernel, 2..=64)?;
        within("patches", self.patches, self.filters..=100_000)?;
        within("rounds", self.rounds, 1..=1000)?;
        within("the number of waves", self.waves.len(), 1..=64)?;
        self.waves.iter().try_for_each(|&wave| within("waves", wave, 0.0..=1000.0))?;
        within("emphasis", self.emphasis, 0.0..=4.0)?;
        within("the number of penalties", self.penalties.len(), 1..=64)?;
        self.penalties.iter().try_for_each(|&penalty| within("penalties", penalty, 1e-4..=1e6))
    }

    pub(super) fn features(&self) -> usize {
        2 * self.dilations * self.filters * STATISTIC_COUNT
    }
}
