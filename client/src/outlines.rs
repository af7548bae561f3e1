//! Images that are to be read as outlines: the options, the upload, and how a traced one is drawn.

use std::path::PathBuf;

use arbora_formats::{Labels, Rows};
use arbora_learn::contour::{Sampling, Tracing};
use arbora_plans::outlines::{Outlines, TrainingSeries};
use arbora_tasks::outlines::Thumbnail;
use arbora_tasks::{Blob, Result, in_order};
use clap::Args;
use maud::{Markup, html};

use crate::images::{file_bytes, image_file};
use crate::session::Session;

/// A pack is one task's work.
const PACK_BYTES: u64 = 1 << 22;
const PACK_IMAGES: u64 = 32;

#[derive(Args)]
#[command(next_help_heading = "Outlines of images")]
pub struct TracingOptions {
    /// How many distances from the centre describe an outline
    #[arg(long, value_name = "N", default_value_t = Tracing::default().points)]
    points: usize,
    /// Space them evenly along the `outline`, or by `angle` as the paper does
    #[arg(long, value_name = "HOW", default_value = "outline")]
    sampling: Sampling,
    /// Keep distances in pixels, so that size counts. All images then need one scale
    #[arg(long)]
    keep_size: bool,
}

impl TracingOptions {
    pub fn tracing(&self) -> Result<Tracing> {
        let tracing = Tracing { points: self.points, sampling: self.sampling, keep_size: self.keep_size };
        tracing.check()?;
        Ok(tracing)
    }
}

impl Session {
    pub async fn upload_outlines(&self, name: &str, paths: &[PathBuf], tracing: Tracing) -> Result<Outlines> {
        let bytes = file_bytes(paths);
        self.announce_upload(name, || bytes);
        let in_a_pack = (PACK_BYTES * paths.len() as u64 / bytes.max(1)).clamp(1, PACK_IMAGES);
        let upload = async |paths: &[PathBuf]| {
            Blob::upload(&self.blobs, &paths.iter().map(|path| image_file(path)).collect::<Result<_>>()?)
                .await
        };
        Ok(Outlines { packs: in_order(paths.chunks(in_a_pack as usize).map(upload)).await?, tracing })
    }

    /// For a model of series: series as they are, and images by their outlines.
    pub async fn upload_training_series(
        &self,
        name: &str,
        rows: Rows,
        labels: &Labels,
        tracing: Tracing,
    ) -> Result<TrainingSeries> {
        Ok(match rows {
            Rows::Series(series) => TrainingSeries::Given(self.upload_labelled(name, series, labels).await?),
            Rows::Images(paths) => TrainingSeries::Outlines {
                images: self.upload_outlines(name, &paths, tracing).await?,
                labels: Blob::upload(&self.blobs, &labels.of_row).await?,
                classes: labels.classes.len(),
            },
        })
    }
}

/// A thumbnail in a square, under an SVG `drawing` whose coordinates are the image's own pixels.
pub fn sketch(Thumbnail { png, size: [width, height] }: &Thumbnail, drawing: Markup) -> Markup {
    let side = *width.max(height) as f64;
    let box_style = format!("position:relative;margin:auto;width:{:.1}%", 100.0 * *width as f64 / side);
    html! {
        div style="aspect-ratio:1;display:flex" {
            div style=(box_style) {
                (arbora_page::image(png, ""))
                svg viewBox=(format!("0 0 {width} {height}")) style="position:absolute;inset:0" fill="none"
                    stroke-width=(side / 90.0) stroke-linejoin="round" { (drawing) }
            }
        }
    }
}
