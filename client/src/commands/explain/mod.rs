//! `arbora explain`: a page on what a model sees in some rows. Each kind of model has its own job and page.

mod images;
mod series;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use arbora_formats::{Dataset, Rows};
use arbora_tasks::{Error, Result};
use clap::Args;
use ndarray::Axis;
use serde::{Deserialize, Serialize};

pub use images::ImagesDelivery;
pub use series::SeriesDelivery;

use crate::inputs::{Reading, check_output};
use crate::models::read_model;
use crate::output::Output;
use crate::rasters::refuse_raster;
use crate::session::{ExecutionArgs, Session};

/// More rows than this make a page too heavy to open.
const MOST_ROWS: usize = 300;
/// A model of images shows a picture of every layer for each.
const MOST_IMAGES: usize = 16;
/// Without labels, as many rows are shown as for this many classes.
const UNLABELLED_CLASSES: usize = 8;

#[derive(Args)]
pub struct Explain {
    /// A file that `arbora train` wrote
    model: PathBuf,
    /// A series file, an image or a folder of them, with labels or without
    data: PathBuf,
    /// Where to save the page
    #[arg(long, value_name = "FILE.html")]
    out: PathBuf,
    /// How many rows of each class to show, or eight times as many without labels
    #[arg(long, value_name = "N", default_value = "2")]
    rows: NonZeroUsize,
    /// Show these rows instead, each by its id, or an image by its file name or stem
    #[arg(long, value_name = "ID", value_delimiter = ',', conflicts_with = "rows")]
    show: Vec<String>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    place: ExecutionArgs,
}

/// What any page must know of the command.
#[derive(Serialize, Deserialize)]
pub struct Subject {
    pub model: String,
    pub dataset: String,
    /// The id of each row that the job is given, and its label if it has one.
    pub rows: Vec<(String, Option<String>)>,
    pub out: PathBuf,
}

impl Explain {
    pub async fn run(self) -> Result<Output> {
        check_output(&self.out, [&self.model, &self.data])?;
        let model = read_model(&self.model)?;
        let dataset = self.reading.read_for(&self.data, model.description.input)?;
        refuse_raster(&dataset, &model.description)?;
        let size = model.description.input.image_size();
        let most = if size.is_some() { MOST_IMAGES } else { MOST_ROWS };
        let shown = match self.show.len() {
            0 => shown(&dataset, self.rows.get(), most),
            count if count > most => return Err(Error::input(format!("--show takes at most {most} rows"))),
            _ => self.show.iter().map(|name| named(&dataset, name)).collect::<Result<_>>()?,
        };
        // Mistakes and maps of images come from all rows.
        let given = if size.is_some() { Vec::from_iter(0..dataset.ids.len()) } else { shown.clone() };
        let label = |row: usize| {
            dataset.labels.as_ref().map(|labels| labels.classes[labels.of_row[row] as usize].clone())
        };
        let subject = Subject {
            model: self.model.display().to_string(),
            dataset: dataset.name.clone(),
            rows: given.iter().map(|&row| (dataset.ids[row].clone(), label(row))).collect(),
            out: self.out,
        };
        let rows = match dataset.rows {
            Rows::Series(series) => Rows::Series(series.select(Axis(0), &given)),
            Rows::Images(paths) => Rows::Images(given.iter().map(|&row| paths[row].clone()).collect()),
        };

        let session = Session::open(&self.place).await?;
        match (size, rows) {
            (Some(size), Rows::Images(paths)) => {
                images::explain(session, model, &paths, size, shown, subject).await
            }
            (_, rows) => series::explain(session, model, rows, subject).await,
        }
    }
}

fn named(dataset: &Dataset, name: &str) -> Result<usize> {
    let is_named = |id: &Path| id.ends_with(name) || id.with_extension("").ends_with(name);
    let mut rows = (0..dataset.ids.len()).filter(|&row| is_named(dataset.ids[row].as_ref()));
    match (rows.next(), rows.next()) {
        (Some(row), None) => Ok(row),
        (None, _) => Err(Error::input(format!("no row is named `{name}`")).at(&dataset.name)),
        _ => Err(Error::input(format!("several rows are named `{name}`"))
            .at(&dataset.name)
            .with_hint("give its whole id")),
    }
}

/// Evenly spaced rows of each class, class after class.
fn shown(dataset: &Dataset, of_a_class: usize, most: usize) -> Vec<usize> {
    let evenly = |rows: &[usize], count: usize| -> Vec<_> {
        let count = count.min(rows.len());
        (0..count).map(|at| rows[at * rows.len() / count]).collect()
    };
    let mut rows = Vec::from_iter(0..dataset.ids.len());
    let Some(labels) = dataset.labels.as_ref().map(|labels| &labels.of_row) else {
        return evenly(&rows, of_a_class.saturating_mul(UNLABELLED_CLASSES).min(most));
    };
    rows.sort_by_key(|&row| labels[row]);
    let classes = rows.chunk_by(|&a, &b| labels[a] == labels[b]);
    evenly(&classes.flat_map(|class| evenly(class, of_a_class)).collect::<Vec<_>>(), most)
}
