//! The jobs that clients can ask about: the ledger's records, and the progress of those that run.

mod changes;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arbora_proto::limits::{KEPT_JOBS, RUNNING_JOBS};
use arbora_proto::{Failure, JobId, JobRecord, JobState, JobStatus, Progress};
use tokio::sync::{SetOnce, watch};
use tokio_util::sync::CancellationToken;

/// One run of a job. Resuming the job makes a new entry.
pub struct Entry {
    pub id: JobId,
    began: JobRecord,
    pub ended: SetOnce<JobRecord>,
    pub progress: watch::Sender<Progress>,
    pub stop: CancellationToken,
}

impl Entry {
    fn new(record: JobRecord, stop: CancellationToken) -> Self {
        let ended = SetOnce::new_with((record.state() != JobState::Running).then(|| record.clone()));
        Self { id: JobId(record.job), began: record, ended, progress: Default::default(), stop }
    }

    pub fn is_running(&self) -> bool {
        !self.ended.initialized()
    }

    pub fn describe(&self) -> JobRecord {
        let running = || JobRecord { progress: Some(self.progress.borrow().clone()), ..self.began.clone() };
        self.ended.get().cloned().unwrap_or_else(running)
    }
}

#[derive(Default)]
pub struct Registry {
    entries: Mutex<BTreeMap<JobId, Arc<Entry>>>,
    /// Held from deciding on a client's change until the ledger and the entries have it.
    turn: tokio::sync::Mutex<()>,
}

impl Registry {
    pub fn find(&self, id: JobId) -> Result<Arc<Entry>, Failure> {
        self.entries().get(&id).cloned().ok_or_else(|| {
            Failure::input(format!("the cluster has no job {id}")).with_hint("see `arbora jobs list`")
        })
    }

    /// Oldest first.
    pub fn list(&self) -> Vec<JobRecord> {
        let mut records: Vec<_> = self.entries().values().map(|entry| entry.describe()).collect();
        records.sort_by_key(|record| record.submitted_at);
        records
    }

    pub fn running(&self) -> Vec<JobStatus> {
        let describe = |entry: &Arc<Entry>| {
            let Progress { stage, done, total, .. } = entry.progress.borrow().clone();
            JobStatus { id: entry.id.to_string(), title: entry.began.title.clone(), stage, done, total }
        };
        self.entries().values().filter(|entry| entry.is_running()).map(describe).collect()
    }

    fn check_room(&self, id: JobId) -> Result<(), Failure> {
        let entries = self.entries();
        if entries.values().filter(|entry| entry.is_running()).count() >= RUNNING_JOBS {
            return Err(Failure::failed(format!(
                "the cluster is at its limit of {RUNNING_JOBS} running jobs"
            ))
            .with_hint("try again when one has ended"));
        }
        if entries.len() >= KEPT_JOBS && !entries.contains_key(&id) {
            return Err(Failure::failed(format!("the cluster is at its limit of {KEPT_JOBS} kept jobs"))
                .with_hint("make room with `arbora jobs remove`"));
        }
        Ok(())
    }

    fn entries(&self) -> MutexGuard<'_, BTreeMap<JobId, Arc<Entry>>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
