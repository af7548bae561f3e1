//! `arbora cv`: the options, and the job that they ask for.

mod copies;
mod delivery;
mod designing;
mod findings;
mod lineup;
mod marking;
mod predictions;
mod report;
mod standings;
mod tables;
mod text;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use arbora_formats::tsml::plain_name;
use arbora_formats::{Dataset, Rows};
use arbora_plans::cv::{self, CrossValidate, Size};
use arbora_tasks::{Blob, Error, Result};
use clap::Args;

use copies::Copies;
pub use delivery::CvDelivery;
use delivery::Outputs;
use designing::Designing;
use findings::{Failure, Model, Set};
use lineup::Lineup;
use marking::Marking;

use crate::inputs::{Reading, images_need_a_model, training_labels};
use crate::models::Tuning;
use crate::outlines::TracingOptions;
use crate::output::{Output, command_line};
use crate::session::{ExecutionArgs, Session};

#[derive(Args)]
pub struct Cv {
    /// One data set each: a series file, a folder of images, or a folder with TRAIN and TEST parts
    #[arg(required = true)]
    data: Vec<PathBuf>,
    #[command(flatten)]
    lineup: Lineup,
    #[command(flatten)]
    tuning: Tuning,
    #[command(flatten)]
    designing: Designing,
    #[command(flatten)]
    marking: Marking,
    #[command(flatten)]
    outputs: Outputs,
    #[command(flatten)]
    tracing: TracingOptions,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    place: ExecutionArgs,
}

impl Cv {
    pub async fn run(self) -> Result<Output> {
        if self.designing.test.is_some() && self.data.len() > 1 {
            return Err(Error::input("--test goes with a single data set"));
        }
        let models = self.lineup.models(&self.tuning, self.marking.markers.is_some())?;
        let other_files = self.lineup.model.iter().map(PathBuf::from).chain(self.marking.markers.clone());
        self.outputs.check(
            &self.data.iter().cloned().chain(self.designing.files()).chain(other_files).collect::<Vec<_>>(),
        )?;
        let saved = self.outputs.read_saved()?;

        let session = Session::open(&self.place).await?;
        let (mut datasets, mut sets, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        for path in &self.data {
            match self.prepare(&session, path, &models, &sets).await {
                Ok((dataset, set)) => {
                    datasets.push(dataset);
                    sets.push(set);
                }
                Err(error) if self.data.len() == 1 || error.0.is_transient() => return Err(error),
                Err(error) => failures.push(Failure::of_dataset(path, error)),
            }
        }
        if sets.is_empty() {
            return Err(Failure::all_at_once(failures));
        }

        let title = format!("cv {}", sets.iter().map(|set| set.name.as_str()).collect::<Vec<_>>().join(" "));
        let plan = CrossValidate {
            datasets,
            models: models.iter().map(|model| model.candidate.clone()).collect(),
            sizes: self.sizes(),
            inner: self.designing.inner(),
            seed: self.tuning.seed(),
            keeps_scores: self.outputs.predictions.is_some(),
            keeps_charts: self.outputs.report.is_some(),
        };
        let delivery = CvDelivery {
            sets,
            models,
            failures,
            saved,
            outputs: self.outputs,
            seed: plan.seed,
            command: command_line(std::env::args_os().skip(1)),
        };
        session.run(&title, plan, delivery).await
    }

    /// Every point of the two sweeps.
    fn sizes(&self) -> Vec<Size> {
        let with_each_marking = |train_rows| {
            self.marking
                .marked_images()
                .into_iter()
                .map(move |marked_images| Size { train_rows, marked_images })
        };
        self.designing.train_rows().into_iter().flat_map(with_each_marking).collect()
    }

    /// Reads and uploads one data set.
    async fn prepare(
        &self,
        session: &Session,
        path: &Path,
        models: &[Model],
        earlier: &[Set],
    ) -> Result<(cv::Dataset, Set)> {
        let mut dataset = self.read(path)?;
        let is_free = |name: &String| !earlier.iter().any(|set| is_same_name(&set.name, name));
        let name = [
            dataset.name.clone(),
            path.file_name().unwrap_or_default().display().to_string(),
            path.display().to_string(),
        ]
        .into_iter()
        .find(is_free);
        dataset.name = name.ok_or_else(|| Error::input("it is named twice").at(path.display()))?;

        if matches!(dataset.rows, Rows::Images(_))
            && self.lineup.model.is_empty()
            && self.marking.markers.is_none()
        {
            return Err(images_need_a_model(&dataset));
        }
        let (labels, marked) = (training_labels(&dataset)?, self.marking.read(&dataset)?);
        let copies =
            Copies::find(&dataset.rows, &Vec::from_iter(marked.iter().map(|marked| marked.image.clone())))?;
        let (design, protocol) =
            self.designing.design(&dataset, &labels, &copies).map_err(|error| error.at(&dataset.name))?;
        let images = self.marking.upload(session, models, &dataset, &labels, &marked).await?;
        let Dataset { name, ids, rows, .. } = dataset;
        let series = match models.iter().any(|model| model.candidate.takes_series()) {
            true => {
                Some(session.upload_training_series(&name, rows, &labels, self.tracing.tracing()?).await?)
            }
            false => None,
        };
        let dataset = cv::Dataset {
            series,
            images,
            design: Blob::upload(&session.blobs, &design).await?,
            folds: design.scheme.folds(),
            repeats: self.designing.repeats(&design.scheme),
        };
        let rows =
            if self.outputs.names_rows() { ids.into_iter().zip(labels.of_row).collect() } else { Vec::new() };
        let rows = Blob::upload(&session.blobs, &rows).await?;
        Ok((dataset, Set { name, classes: labels.classes, rows, protocol }))
    }

    fn read(&self, path: &Path) -> Result<Dataset> {
        let read = |path| self.reading.read_grouped(path, self.designing.group_column());
        match &self.designing.test {
            Some(test) => Ok(read(path)?.with_test(read(test)?)?),
            None => read(path),
        }
    }
}

/// Results go in folders of these names, on file systems that may ignore case.
fn is_same_name(a: &str, b: &str) -> bool {
    plain_name(a).to_lowercase() == plain_name(b).to_lowercase()
}

/// The points of a sweep, in rising order. Without one, there is a single point that takes all there is.
fn sweep(counts: &[u32]) -> Vec<Option<usize>> {
    let counts: BTreeSet<_> = counts.iter().map(|&count| Some(count as usize)).collect();
    if counts.is_empty() { vec![None] } else { Vec::from_iter(counts) }
}
