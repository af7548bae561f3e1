//! From a finished job to its files and its output.

use std::path::PathBuf;

use arbora_formats::tsml::Resample;
use arbora_formats::{check_writable, write_whole};
use arbora_learn::Seed;
use arbora_plans::Plan;
use arbora_plans::cv::{CrossValidate, Size, Subject};
use arbora_tasks::{Error, Result};
use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::findings::{Entry, Failure, Model, Set, Study, entries, notes};
use super::standings::{Saved, Standings};
use super::{predictions, report, tables, text};
use crate::delivery::{Delivery, Destination, make_folder};
use crate::inputs::check_outputs;
use crate::output::{Output, complain, note};

#[derive(Args, Serialize, Deserialize)]
#[command(next_help_heading = "Output")]
pub struct Outputs {
    /// Save every test row's prediction here, as CSV and in tsml-eval's results format
    #[arg(long, value_name = "DIR")]
    pub predictions: Option<PathBuf>,
    /// Also compare with the results in this folder, from tsml-eval or --predictions
    #[arg(long, value_name = "TSML_DIR")]
    compare: Vec<PathBuf>,
    /// Save the accuracy of every method on every data set, with mean ranks
    #[arg(long, value_name = "FILE.csv|tex")]
    table: Option<PathBuf>,
    /// Save a page with the scores, confusion matrices, learning curves and t-SNE
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
}

impl Outputs {
    /// Fails now rather than after a long job.
    pub fn check(&self, inputs: &[PathBuf]) -> Result<()> {
        self.table.iter().try_for_each(|path| tables::Kind::of(path).map(drop))?;
        if let Some(folder) = &self.predictions {
            make_folder(folder)?;
            check_writable(&folder.join("predictions"))?;
        }
        check_outputs([("--table", &self.table), ("--report", &self.report)], inputs)
    }

    pub fn read_saved(&self) -> Result<Vec<Saved>> {
        let mut saved = Vec::new();
        for folder in &self.compare {
            for resample in Resample::read_all(folder)? {
                saved.push(resample?.into());
            }
        }
        Ok(saved)
    }

    pub fn names_rows(&self) -> bool {
        self.predictions.is_some() || self.report.is_some()
    }
}

#[derive(Serialize, Deserialize)]
pub struct CvDelivery {
    pub sets: Vec<Set>,
    pub models: Vec<Model>,
    /// So far, of the data sets that never reached the job.
    pub failures: Vec<Failure>,
    pub saved: Vec<Saved>,
    pub outputs: Outputs,
    pub seed: Seed,
    /// As it was typed.
    pub command: String,
}

impl Delivery for CvDelivery {
    type Report = <CrossValidate as Plan>::Report;

    async fn deliver(self, report: Self::Report, to: &Destination) -> Result<Output> {
        let (mut failures, mut studies) = (self.failures, Vec::new());
        let sizes: Vec<_> = report.iter().map(|(subject, _)| subject.size).collect();
        for (Subject { dataset, model, size }, outcome) in report {
            let (set, model) = (self.sets.get(dataset).zip(self.models.get(model)))
                .ok_or_else(|| Error::failed("the results are not those of this job"))?;
            match outcome {
                Ok(evaluation) => {
                    let evaluation = evaluation.download(&to.blobs).await?;
                    studies.push(Study { set, model, size, size_name: size_name(size, &sizes), evaluation });
                }
                Err(fault) => {
                    let fault = Error::from(fault).at(format!("{}, {}", set.name, model.name)).into();
                    failures.push(Failure {
                        dataset: set.name.clone(),
                        model: Some(model.name.clone()),
                        fault,
                    });
                }
            }
        }
        if studies.is_empty() {
            return Err(Failure::all_at_once(failures));
        }

        let standings = Standings::new(&studies, &self.saved);
        let notes: Vec<_> = notes(&studies).into_iter().chain(standings.notes.iter().cloned()).collect();
        notes.iter().for_each(note);
        failures.iter().for_each(|failure| complain(&failure.fault.clone().into()));
        if let Some(path) = &self.outputs.table {
            write_whole(&to.path(path), &tables::Kind::of(path)?.encode(&standings)?)?;
        }
        if let Some(folder) = &self.outputs.predictions {
            predictions::write(&to.path(folder), &studies, self.seed, &to.blobs).await?;
        }
        if let Some(path) = &self.outputs.report {
            let (models, command, seed) = (&self.models, &self.command, self.seed);
            let page = report::Report {
                studies: &studies,
                standings: &standings,
                failures: &failures,
                models,
                command,
                seed,
            };
            write_whole(&to.path(path), page.render(&to.blobs).await?.as_bytes())?;
        }
        let json = json!({
            "results": entries(&studies).map(Entry::json).collect::<Value>(),
            "comparison": standings.json(),
            "failures": failures.iter().map(Failure::json).collect::<Value>(),
            "notes": notes,
        });
        Ok(Output { text: text::describe(&studies, &standings), json })
    }
}

/// The parts of a size that vary among `all`.
fn size_name(size: Size, all: &[Size]) -> Option<String> {
    let varying = |part: fn(&Size) -> Option<usize>, unit: &str| {
        let count = part(&size)?;
        all.iter().filter_map(part).any(|other| other != count).then(|| format!("{count} {unit}"))
    };
    let parts = [varying(|size| size.train_rows, "rows"), varying(|size| size.marked_images, "marked")];
    parts.into_iter().flatten().reduce(|rows, marked| format!("{rows}, {marked}"))
}
