//! Writes a map's files, a block at a time.

use std::path::Path;

use arbora_geo::{Column, LayerWriter};
use arbora_learn::Description;
use arbora_learn::detection::{Place, Tally, matches};
use arbora_plans::map::{Block, Mapped, MappedRaster, Missing};
use arbora_tasks::Result;
use arbora_tasks::maps::Sheet;
use futures::{Stream, StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::counts::Counts;
use super::overview::Overview;
use super::{Files, report, scores};
use crate::delivery::{Delivery, Destination};
use crate::output::{Output, facts, note};

const COLUMNS: [Column; 3] = [Column::Text("class"), Column::Real("score"), Column::Text("raster")];
const MOST_OVERVIEWS: usize = 400;

#[derive(Serialize, Deserialize)]
pub struct MapDelivery {
    pub(super) files: Files,
    pub(super) model: String,
    pub(super) description: Description,
    pub(super) classes: Vec<usize>,
    pub(super) threshold: f32,
    pub(super) within: f64,
}

/// What a map came to.
#[derive(Default)]
pub(super) struct Summary {
    pub rasters: Vec<RasterSummary>,
    pub counts: Option<Counts>,
    pub tally: Option<Tally>,
    pub missing: Vec<Missing>,
    pub notes: Vec<String>,
}

pub(super) struct RasterSummary {
    pub name: String,
    pub trees: usize,
    pub square_metres: f64,
    pub overview: Option<Overview>,
}

impl Summary {
    pub fn trees(&self) -> usize {
        self.rasters.iter().map(|raster| raster.trees).sum()
    }

    pub fn square_metres(&self) -> f64 {
        self.rasters.iter().map(|raster| raster.square_metres).sum()
    }
}

impl Delivery for MapDelivery {
    type Report = Mapped;

    async fn deliver(self, mapped: Mapped, to: &Destination) -> Result<Output> {
        let Mapped { lattice, rasters, missing, plots, truth } = mapped;
        let is_on_earth = rasters.iter().all(|raster| raster.sheet.is_on_earth());
        let mut summary = Summary { notes: self.notes(&rasters), missing, ..Summary::default() };
        if let Some(plots) = plots {
            summary.counts = Some(Counts::new(plots.download(&to.blobs).await?, self.class_names()));
        }
        let (out, mut found) = (to.path(&self.files.out), truth.map(|_| Vec::new()));
        let mut writer = LayerWriter::of_points(&out, &COLUMNS, is_on_earth)?;
        for raster in &rasters {
            self.write_trees(raster, &mut writer, &mut summary, &mut found, to).await?;
        }
        if let Some(path) = &self.files.scores {
            scores::write(&to.path(path), &rasters, &lattice, to).await?;
        }
        if let Some((truth, found)) = truth.zip(found) {
            let truth = truth.download(&to.blobs).await?;
            summary.tally = Some(Tally::of(&matches(&found, &truth.trees, self.within), truth.trees.len()));
            if let off @ 1.. = truth.off_the_rasters {
                summary
                    .notes
                    .push(format!("{off} labelled trees lie off the mapped ground, and do not count"));
            }
        }
        if let Some((counts, path)) = summary.counts.as_ref().zip(self.files.counts.as_ref()) {
            counts.write(&to.path(path), is_on_earth)?;
        }
        if let Some(path) = &self.files.report {
            arbora_formats::write_whole(&to.path(path), report::page(&self, &summary)?.as_bytes())?;
        }
        writer.finish()?;
        summary.notes.iter().for_each(note);
        Ok(self.output(&out, &summary, rasters.iter().map(|raster| raster.pixels).sum()))
    }
}

/// Each block with what `fetch` gets for it, in order.
pub(super) fn fetched<'a, T, F: Future<Output = Result<T>>>(
    raster: &'a MappedRaster,
    fetch: impl Fn(&'a Block) -> F,
) -> impl Stream<Item = Result<T>> {
    futures::stream::iter(&raster.blocks).map(fetch).buffered(8)
}

impl MapDelivery {
    pub(super) fn class_names(&self) -> Vec<(u32, String)> {
        let named = |&class: &usize| Some((class as u32, self.description.classes.get(class)?.clone()));
        self.classes.iter().filter_map(named).collect()
    }

    pub(super) fn mapped_classes(&self) -> String {
        Vec::from_iter(self.class_names().into_iter().map(|(_, name)| name)).join(", ")
    }

    async fn write_trees(
        &self,
        raster: &MappedRaster,
        writer: &mut LayerWriter,
        summary: &mut Summary,
        found: &mut Option<Vec<(Place, u32)>>,
        to: &Destination,
    ) -> Result<()> {
        let (sheet, is_shown) =
            (&raster.sheet, self.files.report.is_some() && summary.rasters.len() < MOST_OVERVIEWS);
        let (name, overview) = (sheet.raster.name().to_owned(), is_shown.then(|| Overview::new(raster)));
        let mut own = RasterSummary { name, trees: 0, square_metres: 0.0, overview };
        let mut thumbnails =
            fetched(raster, async |block| match block.scanned.thumbnail.filter(|_| is_shown) {
                Some(thumbnail) => thumbnail.download(&to.blobs).await.map(Some),
                None => Ok(None),
            })
            .boxed_local();
        while let Some(thumbnail) = thumbnails.try_next().await? {
            own.overview
                .iter_mut()
                .zip(thumbnail)
                .for_each(|(overview, thumbnail)| overview.paste(&thumbnail));
        }

        let (file, mut harvests) =
            (file_name(sheet), fetched(raster, |block| block.harvest.download(&to.blobs)));
        while let Some(harvest) = harvests.try_next().await? {
            for tree in &harvest.trees {
                let (class, score) = (
                    self.description.classes.get(tree.class as usize),
                    (f64::from(tree.score) * 1e6).round() / 1e6,
                );
                writer.point(tree.world, &[class.map(String::as_str).into(), score.into(), file.into()])?;
                own.overview.iter_mut().for_each(|overview| overview.mark(tree));
                found.iter_mut().for_each(|found| {
                    found.extend(sheet.in_space(tree.world).map(|place| (place, tree.class)))
                });
            }
            own.trees += harvest.trees.len();
            own.square_metres += harvest.square_metres;
            summary.counts.iter_mut().for_each(|counts| counts.add(&harvest.plots));
        }
        summary.rasters.push(own);
        Ok(())
    }

    /// Where the rasters differ from what a user may assume.
    fn notes(&self, rasters: &[MappedRaster]) -> Vec<String> {
        let mut notes = Vec::new();
        let mut about = |applies: &dyn Fn(&Sheet) -> bool, text: &dyn Fn(&Sheet) -> String| {
            let mut sheets = rasters.iter().map(|raster| &raster.sheet).filter(|sheet| applies(sheet));
            if let Some(first) = sheets.next() {
                let others =
                    Some(sheets.count()).filter(|&count| count > 0).map(|count| format!(" and {count} more"));
                notes.push(format!("{}{}: {}", first.raster.name(), others.unwrap_or_default(), text(first)));
            }
        };
        about(&|sheet| !sheet.is_on_earth(), &|sheet| {
            let has_units = sheet.raster.layout.frame.transform != arbora_geo::Frame::IDENTITY;
            let kind = if has_units {
                "no coordinate system, so trees are in its own units"
            } else {
                "no georeference, so trees are in pixel coordinates"
            };
            let size = sheet
                .pixel_metres
                .map(|metres| format!(", and a pixel is taken to be {:.3} m", metres / sheet.view.scale[0]));
            format!("it has {kind}{}", size.unwrap_or_default())
        });
        about(&|sheet| sheet.raster.layout.peak.is_some(), &|sheet| {
            format!("a sample of {} is taken as white", sheet.view.white)
        });
        if self.description.ground.is_none() {
            notes.push("the model does not know its ground resolution, so rasters are mapped at their own; `train --resolution` records it".to_owned());
        }
        notes
    }

    fn output(&self, out: &Path, summary: &Summary, pixels: f64) -> Output {
        let (trees, square_km, classes) =
            (summary.trees(), summary.square_metres() / 1e6, self.mapped_classes());
        let missing = summary.missing.iter().map(
            |missing| json!({"raster": missing.raster, "window": missing.window, "cause": missing.cause}),
        );
        let mut json = json!({
            "out": out.to_string_lossy(), "trees": trees, "class": classes, "threshold": self.threshold,
            "megapixels": pixels / 1e6, "imaged_km2": square_km, "rasters": summary.rasters.len(),
            "missing": Vec::from_iter(missing), "notes": summary.notes,
        });
        let area =
            if square_km > 0.0 { format!(", of which {square_km:.4} km² imaged") } else { String::new() };
        let mut lines = vec![
            ("trees", format!("{trees} of class {classes}, with scores above {:.3}", self.threshold)),
            ("mapped", format!("{:.1} megapixels{area}", pixels / 1e6)),
            ("saved", out.display().to_string()),
        ];
        if let Some(tally) = summary.tally {
            for (name, key, value) in [
                ("precision", "precision", tally.precision()),
                ("recall", "recall", tally.recall()),
                ("F1", "f1", tally.f1()),
            ] {
                json[key] = value.into();
                lines.push((name, format!("{value:.3}")));
            }
            json["labelled"] = tally.labelled.into();
        }
        lines.extend(summary.missing.iter().map(|missing| ("missing", missing.to_string())));
        let mut text = facts(lines);
        if let Some(counts) = summary.counts.as_ref().filter(|_| self.files.counts.is_none()) {
            (json["plots"], text) = (counts.json(), format!("{text}\n\n{}", counts.text()));
        }
        Output { text, json }
    }
}

pub(super) fn file_name(sheet: &Sheet) -> &str {
    sheet.raster.name().rsplit(['/', '\\']).next().unwrap_or_default()
}
