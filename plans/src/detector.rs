//! Training a detector of trees on labelled rasters.

use arbora_learn::detection::{Calibration, Detector, FOLDS, Ground};
use arbora_learn::flim::Recipe;
use arbora_learn::{Arrays, Description, Head, Input, Seed};
use arbora_tasks::maps::{
    Annotations, Calibrate, DescribeRaster, FitMember, LearnFilters, Survey, SurveyLabels,
};
use arbora_tasks::markers::MarkedImage;
use arbora_tasks::{Blob, Error, Result};
use serde::{Deserialize, Serialize};

use crate::map::Rasters;
use crate::{Cluster, Plan};

#[derive(Serialize, Deserialize)]
pub struct TrainDetector {
    pub rasters: Vec<Rasters>,
    pub annotations: Blob<Annotations>,
    pub marked: Vec<MarkedImage>,
    /// Usually [`arbora_learn::detection::recipe`].
    pub recipe: Recipe,
    pub crown_metres: Option<f64>,
    /// The pixel size of rasters that state none.
    pub stated_metres: Option<f64>,
    pub seed: Seed,
}

#[derive(Serialize, Deserialize)]
pub struct TrainedDetector {
    pub description: Description,
    pub arrays: Blob<Arrays>,
    pub threshold: f32,
    pub calibration: Calibration,
    pub survey: Survey,
}

impl Plan for TrainDetector {
    type Report = TrainedDetector;

    async fn run(self, cluster: &Cluster) -> Result<TrainedDetector> {
        let Self { annotations, marked, recipe, crown_metres, stated_metres, seed, .. } = self;
        let mut files = Vec::new();
        for rasters in self.rasters {
            files.extend(rasters.files(cluster).await?.into_iter().map(DescribeRaster));
        }
        let rasters = cluster.run_stage("opening rasters", files).await?;
        let survey =
            SurveyLabels { rasters, annotations, recipe: recipe.clone(), crown_metres, stated_metres };
        let survey @ Survey { worksite, window, bands, crown_metres, .. } = cluster.run(survey).await?;

        cluster.begin_stage("learning filters", 0);
        let filters = LearnFilters { worksite, recipe: recipe.clone(), marked, seed: seed.named("filters") };
        let layers = cluster.run(filters).await?;
        let member =
            |fold| FitMember { worksite, recipe: recipe.clone(), layers, fold, seed: seed.numbered(fold) };
        let members = cluster.run_numbered("training heads", FOLDS, member).await?;
        let (arrays, threshold, calibration) = cluster.run(Calibrate { worksite, layers, members }).await?;

        let Calibration { held_out, labelled_share, lacks_labels, .. } = calibration;
        if survey.default_area.is_some() && lacks_labels {
            let percent = 100.0 * labelled_share;
            return Err(Error::input(format!(
                "only {percent:.0}% of the surest trees among the labels are labelled, so a count could not be trusted"
            ))
            .with_hint("label every tree in some part of the raster, and outline that part with --area POLYGONS"));
        }
        let detector = Some(Detector { crown_metres, threshold, expected_f1: held_out.f1() });
        let description = Description {
            recipe: arbora_learn::Recipe::Flim(recipe),
            head: Head::Conv,
            seed,
            classes: survey.classes.clone(),
            input: Input::Images { height: window, width: window, bands },
            ground: Some(Ground { detector, ..survey.ground }),
        };
        Ok(TrainedDetector { description, arrays, threshold, calibration, survey })
    }
}
