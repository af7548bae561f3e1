//! A job's state, as `jobs list` and `jobs show` give it.

use std::time::Duration;

use arbora_proto::{JobId, JobRecord, wire};
use indicatif::HumanDuration;
use serde_json::{Value, json};

use crate::journal::LocalJob;
use crate::output::{Output, facts, table};
use crate::session::suggest_resuming;

pub fn seconds(record: &JobRecord) -> f64 {
    record.ended_at.unwrap_or_else(wire::now).saturating_sub(record.submitted_at) as f64 / 1000.0
}

pub struct Summary {
    state: &'static str,
    record: JobRecord,
}

impl From<JobRecord> for Summary {
    fn from(record: JobRecord) -> Self {
        Self { state: record.state().name(), record }
    }
}

impl From<LocalJob> for Summary {
    fn from(job: LocalJob) -> Self {
        let state = if job.take() { "interrupted" } else { "running" };
        let (title, submitted_at) = (job.note.title, job.note.submitted_at);
        Self { state, record: JobRecord { job: job.id.0, title, submitted_at, ..JobRecord::default() } }
    }
}

impl Summary {
    const COLUMNS: [&str; 5] = ["job", "state", "submitted", "progress", "title"];

    fn cells(&self) -> Vec<String> {
        let age = HumanDuration(Duration::from_millis(wire::now().saturating_sub(self.record.submitted_at)));
        let progress =
            self.record.progress.as_ref().map_or_else(String::new, |progress| match progress.total {
                0 => progress.stage.clone(),
                total => format!("{}: {} of {total}", progress.stage, progress.done),
            });
        let (id, title) = (JobId(self.record.job).to_string(), self.record.title.clone());
        vec![id, self.state.to_owned(), format!("{age} ago"), progress, title]
    }

    fn json(&self) -> Value {
        let (record, progress) = (&self.record, self.record.progress.clone().unwrap_or_default());
        json!({
            "job": JobId(record.job), "title": record.title, "state": self.state,
            "submitted": record.submitted_at / 1000, "seconds": seconds(record),
            "stage": progress.stage, "done": progress.done, "total": progress.total, "recalled": progress.recalled,
            "error": record.failure.as_ref().map(|failure| &failure.message),
        })
    }

    pub fn show(self) -> Output {
        let failure = self.record.failure.iter().flat_map(|failure| {
            let failure = suggest_resuming(JobId(self.record.job), failure.clone().into());
            [("error", failure.message)].into_iter().chain(failure.hint.map(|hint| ("hint", hint)))
        });
        Output { text: facts(Self::COLUMNS.into_iter().zip(self.cells()).chain(failure)), json: self.json() }
    }
}

pub fn list(jobs: Vec<Summary>) -> Output {
    let json = json!({"jobs": jobs.iter().map(Summary::json).collect::<Value>()});
    Output { text: table(&Summary::COLUMNS, jobs.iter().map(Summary::cells)), json }
}
