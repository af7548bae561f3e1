//! `train RASTER --labels`.

use std::path::{Path, PathBuf};

use arbora_formats::{extension, read_markers};
use arbora_geo::LayerWriter;
use arbora_learn::detection::{self, Calibration};
use arbora_learn::flim::{self, Base};
use arbora_learn::{Head, Model, Recipe};
use arbora_plans::detector::{TrainDetector, TrainedDetector};
use arbora_tasks::maps::Annotations;
use arbora_tasks::{Blob, Error, Result};
use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Train;
use crate::delivery::{Delivery, Destination};
use crate::inputs::check_output;
use crate::models::write_model;
use crate::output::{Output, facts, note};
use crate::rasters::{expand, metres};
use crate::session::Session;

/// Below this share of labelled trees, the F1 to expect says more of the labels than of the detector.
const WELL_LABELLED: f64 = 0.85;

#[derive(Args)]
pub struct DetectorOptions {
    /// More rasters, folders or URLs, with --labels
    #[arg(value_name = "RASTER", requires = "labels")]
    rasters: Vec<PathBuf>,
    /// Train a detector on rasters, from these points, boxes or polygons: GeoJSON, GeoPackage, Shapefile or CSV
    #[arg(long, num_args = 1.., value_name = "FILE")]
    pub labels: Vec<PathBuf>,
    /// Where every tree is labelled [default: the labels' surroundings, which are saved beside the model]
    #[arg(long, value_name = "POLYGONS", requires = "labels")]
    area: Option<PathBuf>,
    /// How wide a crown is [default: the size of the boxes, or else 6, for palms]
    #[arg(long, value_name = "METRES", value_parser = metres, requires = "labels")]
    crown: Option<f64>,
}

impl Train {
    pub(super) async fn train_detector(self) -> Result<Output> {
        let DetectorOptions { rasters, labels, area, crown } = &self.detector;
        let (rasters, recipe) =
            (expand(&[std::slice::from_ref(&self.data), rasters].concat())?, self.detector_recipe()?);
        let inputs = || rasters.iter().chain(labels).chain(area).chain(&self.markers);
        let area_out = self.out.with_extension("area.geojson");
        check_output(&self.out, inputs())?;
        if area.is_none() {
            check_output(&area_out, inputs())?;
        }

        let is_vector =
            |path: &&Path| matches!(extension(path).as_str(), "geojson" | "json" | "gpkg" | "shp");
        let strokes = self.markers.as_deref().filter(is_vector);
        let marked =
            self.markers.as_deref().filter(|_| strokes.is_none()).map(|path| read_markers(path, &rasters));
        let annotations = Annotations {
            labels: labels.iter().map(|path| self.ground.read(path)).collect::<Result<_>>()?,
            area: area.as_deref().map(|path| self.ground.read(path)).transpose()?,
            strokes: strokes.map(|path| self.ground.read(path)).transpose()?,
        };

        let session = Session::open(&self.place).await?;
        let plan = TrainDetector {
            marked: match marked.transpose()? {
                Some(marked) => session.upload_markers(&marked).await?,
                None => Vec::new(),
            },
            rasters: session.locate_rasters(&rasters).await?,
            annotations: Blob::upload(&session.blobs, &annotations).await?,
            recipe,
            crown_metres: *crown,
            stated_metres: self.ground.resolution,
            seed: self.tuning.seed(),
        };
        let title =
            format!("train a detector on {}", arbora_store::without_secrets(&self.data.to_string_lossy()));
        session.run(&title, plan, DetectorDelivery { out: self.out, area_out }).await
    }

    fn detector_recipe(&self) -> Result<flim::Recipe> {
        let recipe = match self.model.as_deref().filter(|name| !name.eq_ignore_ascii_case("flim")) {
            Some(name) => self.tuning.recipe(name)?,
            None => self.tuning.changed(Recipe::Flim(detection::recipe()))?,
        };
        match recipe {
            Recipe::Flim(recipe)
                if recipe.base == Base::Flim && self.head.is_none_or(|head| head == Head::Conv) =>
            {
                Ok(flim::Recipe { head: Head::Conv, ..recipe })
            }
            _ => Err(Error::input("a detector is `flim` with the conv head")
                .with_hint("leave out --model and --head; or train on tiles, which `map` takes too")),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct DetectorDelivery {
    out: PathBuf,
    area_out: PathBuf,
}

impl Delivery for DetectorDelivery {
    type Report = TrainedDetector;

    async fn deliver(self, trained: TrainedDetector, to: &Destination) -> Result<Output> {
        let TrainedDetector { description, arrays, threshold, calibration, mut survey } = trained;
        let (Calibration { held_out, labelled_share, .. }, out) = (calibration, to.path(&self.out));
        write_model(&out, Model { description, arrays: arrays.download(&to.blobs).await? })?;
        let area_out = survey.default_area.map(|_| to.path(&self.area_out));
        if let Some((area, path)) = survey.default_area.zip(area_out.as_ref()) {
            let mut writer = LayerWriter::of_polygons(path, &[], survey.is_on_earth)?;
            writer.polygons(&area.download(&to.blobs).await?, &[])?;
            writer.finish()?;
            survey
                .notes
                .push(format!("background was taken only from {}; --area changes that", path.display()));
        }
        if labelled_share < WELL_LABELLED {
            survey.notes.push(format!(
                "{:.0}% of the surest trees on the labelled ground have no label; if they are real, F1 is higher than it seems",
                100.0 * (1.0 - labelled_share)
            ));
        }
        survey.notes.iter().for_each(note);

        let (classes, pixel) = (survey.classes.get(1..).unwrap_or_default(), survey.ground.pixel_metres);
        let (f1, precision, recall) = (held_out.f1(), held_out.precision(), held_out.recall());
        let text = facts([
            (
                "saved",
                format!(
                    "{}: a detector of {}, from {} labels",
                    out.display(),
                    classes.join(", "),
                    survey.labels
                ),
            ),
            (
                "crown",
                format!(
                    "{:.1} m, in a window of {} pixels of {:.1} cm",
                    survey.crown_metres,
                    survey.window,
                    100.0 * pixel
                ),
            ),
            ("threshold", format!("{threshold:.3}")),
            (
                "F1 to expect",
                format!("{f1:.3} (precision {precision:.3}, recall {recall:.3}), on held-out ground"),
            ),
        ]);
        let json = json!({
            "out": out.to_string_lossy(), "model": "flim", "head": Head::Conv, "classes": classes, "labels": survey.labels,
            "crown_metres": survey.crown_metres, "pixel_metres": pixel, "window": survey.window, "threshold": threshold,
            "f1": f1, "precision": precision, "recall": recall, "labelled_share": labelled_share,
            "area": area_out.as_ref().map(|path| path.to_string_lossy()), "notes": survey.notes,
        });
        Ok(Output { text, json })
    }
}
