//! An accepted job finishes, with the bits of an undisturbed local run, whatever dies.

mod crashes;
#[cfg(feature = "etcd")]
mod failover;
#[cfg(feature = "etcd")]
mod ledgers;
mod monitoring;
#[cfg_attr(not(feature = "etcd"), allow(dead_code))]
mod servers;
mod stores;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use serde_json::Value;

use crate::harness::{Process, REMOTE, Scratch, wait_until};
use crate::samples::{TWO_LAYERS, stripes, waves};

const WORKER: &str = "worker --access access/worker.toml --slots 1";
const FOLDS: u64 = 24;

#[derive(Clone, Copy, PartialEq)]
enum Work {
    Cv,
    Flim,
}

impl Work {
    const BOTH: [Self; 2] = [Self::Cv, Self::Flim];

    fn command(self) -> &'static str {
        match self {
            Self::Cv => "cv waves.csv --folds 6 --repeats 4 --epochs 10",
            Self::Flim => "train train --markers markers --model two.toml --shard-rows 64 --out model",
        }
    }

    /// The essence of a local run, on the files that every [`scratch`] has.
    fn expected(self, scratch: &Scratch) -> &'static [u8] {
        static EXPECTED: [OnceLock<Vec<u8>>; 2] = [const { OnceLock::new() }; 2];
        EXPECTED[self as usize].get_or_init(|| self.essence(scratch, &scratch.json(self.command())))
    }

    /// The part of what the command gave that no fault may change.
    fn essence(self, scratch: &Scratch, output: &Value) -> Vec<u8> {
        match self {
            Self::Cv => serde_json::to_vec(output["results"].as_array().unwrap()).unwrap(),
            Self::Flim => {
                let model = scratch.read("model");
                std::fs::remove_file(scratch.path("model")).unwrap();
                model
            }
        }
    }
}

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("waves.csv", waves(150, 4.0, 1));
    scratch.write("two.toml", TWO_LAYERS);
    stripes(&scratch, 48, 20);
    scratch
}

/// A job on a cluster, with a client waiting for it.
struct Trial<'a> {
    scratch: &'a Scratch,
    work: Work,
    client: Process,
    job: String,
}

impl<'a> Trial<'a> {
    /// Starts the job, and lets the cluster's only worker run until some steps are stored. It is left frozen.
    fn halfway(scratch: &'a Scratch, work: Work, worker: &Process) -> Self {
        wait_until("the worker joins", || status(scratch)["workers"][0].is_object());
        worker.signal("STOP");
        let client = scratch.start(&format!("{} {REMOTE}", work.command()));
        wait_until("the job is accepted", || status(scratch)["jobs"][0].is_object());
        let job = status(scratch)["jobs"][0]["id"].as_str().unwrap().to_owned();
        let trial = Self { scratch, work, client, job };
        let steps = scratch.path(&format!("store/jobs/{}/steps", trial.job));
        wait_until("steps are stored", || {
            // In bursts, so that the job cannot end while it is asked about.
            worker.signal("CONT");
            for _ in 0..20 {
                std::thread::sleep(Duration::from_millis(5));
                if work == Work::Flim && !files(&steps).is_empty() {
                    break;
                }
            }
            worker.signal("STOP");
            match work {
                Work::Cv => trial.show()["done"].as_u64().unwrap() >= 2,
                Work::Flim => !files(&steps).is_empty(),
            }
        });
        assert_eq!(trial.show()["state"], "running");
        trial
    }

    fn show(&self) -> Value {
        self.scratch.json(&format!("jobs show {} {REMOTE}", self.job))
    }

    /// How many steps are known to be stored.
    fn stored_steps(&self) -> u64 {
        if self.work == Work::Cv { self.show()["done"].as_u64().unwrap() } else { 1 }
    }

    /// Returns the job's record.
    fn assert_undisturbed(self) -> Value {
        assert!(self.work.essence(self.scratch, &self.client.json()) == self.work.expected(self.scratch));
        self.scratch.json(&format!("jobs show {} {REMOTE}", self.job))
    }

    /// The job must fail for this `cause`, and go on from its stored folds once `mend` has been called.
    fn assert_resumable<T>(self, cause: &str, mend: impl FnOnce() -> T) {
        let (scratch, wait) = (self.scratch, format!("jobs wait {} {REMOTE}", self.job));
        scratch.assert_fails(&wait, 1, &[cause, "jobs resume"]);
        let _mended = mend();
        scratch.json(&format!("jobs resume {} {REMOTE}", self.job));
        assert!(self.work.essence(scratch, &scratch.json(&wait)) == self.work.expected(scratch));
        assert!(self.show()["recalled"].as_u64().unwrap() >= 2);
    }

    /// A new leader, with one worker, must finish the job without redoing the `stored` steps.
    fn assert_resumed(self, stored: u64) {
        let (scratch, work) = (self.scratch, self.work);
        assert!(self.assert_undisturbed()["recalled"].as_u64().unwrap() >= stored);
        if work == Work::Cv {
            assert!(status(scratch)["workers"][0]["tasks_done"].as_u64().unwrap_or(0) <= FOLDS - stored);
        }
    }
}

/// Null while no coordinator answers.
fn status(scratch: &Scratch) -> Value {
    serde_json::from_slice(&scratch.output(&format!("status {REMOTE} --json")).stdout).unwrap_or_default()
}

/// Sorted, and without those that the store is still writing.
pub fn files(path: &Path) -> Vec<PathBuf> {
    let mut found: Vec<_> = match path.read_dir() {
        Ok(entries) => entries.flatten().flat_map(|entry| files(&entry.path())).collect(),
        Err(_) => (path.is_file() && !path.to_string_lossy().contains('#'))
            .then(|| path.into())
            .into_iter()
            .collect(),
    };
    found.sort();
    found
}
