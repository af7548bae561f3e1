//! The steps of training a detector.

use arbora_learn::detection::{Calibration, Marked, Member, Sighting, calibrate, join, learn_filters};
use arbora_learn::flim::{self, FittedHead, Layer, Recipe};
use arbora_learn::{Arrays, Seed};
use serde::{Deserialize, Serialize};

use super::worksite::{Worksite, terrain};
use crate::markers::MarkedImage;
use crate::{Blob, Result, Site, Task};

#[derive(Serialize, Deserialize)]
pub struct LearnFilters {
    pub worksite: Blob<Worksite>,
    pub recipe: Recipe,
    /// Without these, and without strokes, markers follow from the labels.
    pub marked: Vec<MarkedImage>,
    pub seed: Seed,
}

impl Task for LearnFilters {
    type Output = Blob<Vec<Layer>>;
    const STORED: bool = true;

    fn slots(&self) -> usize {
        4
    }

    fn run(self, site: &Site) -> Result<Self::Output> {
        let (worksite, terrain) = (self.worksite.keep(site)?, terrain(site, self.worksite)?);
        let mut drawn = worksite.stroked(site)?;
        for marked in &self.marked {
            drawn.push(worksite.shrunk(site, marked)?);
        }
        let marked = match &drawn[..] {
            [] => terrain.markers(self.seed.named("markers")),
            _ => drawn
                .iter()
                .map(|(picture, marks)| Marked { picture: picture.view(), marks: marks.clone() })
                .collect(),
        };
        Blob::write(site, &learn_filters(site.kernels, &self.recipe, &marked, self.seed)?)
    }
}

#[derive(Serialize, Deserialize)]
pub struct FitMember {
    pub worksite: Blob<Worksite>,
    pub recipe: Recipe,
    pub layers: Blob<Vec<Layer>>,
    pub fold: usize,
    pub seed: Seed,
}

impl Task for FitMember {
    type Output = Blob<(FittedHead, Vec<Sighting>)>;
    const STORED: bool = true;

    fn run(self, site: &Site) -> Result<Self::Output> {
        let member = Member {
            kernels: site.kernels,
            terrain: &*terrain(site, self.worksite)?,
            recipe: &self.recipe,
            layers: &self.layers.read(site)?,
            classes: self.worksite.keep(site)?.classes,
            fold: self.fold,
            seed: self.seed,
            is_cancelled: &|| site.context.is_cancelled(),
        };
        Blob::write(site, &member.fit()?)
    }
}

/// Joins the members into what a model file keeps, and chooses its threshold.
#[derive(Serialize, Deserialize)]
pub struct Calibrate {
    pub worksite: Blob<Worksite>,
    pub layers: Blob<Vec<Layer>>,
    pub members: Vec<Blob<(FittedHead, Vec<Sighting>)>>,
}

impl Task for Calibrate {
    /// With the threshold.
    type Output = (Blob<Arrays>, f32, Calibration);

    fn run(self, site: &Site) -> Result<Self::Output> {
        let members = self.members.iter().map(|member| member.read(site));
        let (heads, sightings): (Vec<_>, Vec<_>) = members.collect::<Result<_>>()?;
        let (calibration, mut head) =
            (calibrate(&*terrain(site, self.worksite)?, sightings.concat()), join(&heads)?);
        let threshold = calibration.apply(&mut head);
        Ok((Blob::write(site, &flim::store(self.layers.read(site)?, head))?, threshold, calibration))
    }
}
