//! What a plan sees of the cluster.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use arbora_proto::limits::{PAYLOAD_BYTES, check_size};
use arbora_proto::wire::Step;
use arbora_proto::{Blobs, Failure, JobId, Outcome};
use arbora_store::Digest;
use bytes::Bytes;
use futures::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};

use crate::registry::Entry;
use crate::steps::NewStep;

/// Gives job specs their meaning.
pub trait Planner: Send + Sync + 'static {
    /// The job's whole course. When it returns, any tasks it left behind are dropped.
    fn plan(&self, spec: Bytes, job: Job) -> BoxFuture<'static, Result<Bytes, Failure>>;
}

#[derive(Clone, Debug, Default)]
pub struct TaskRequest {
    pub spec: Bytes,
    /// Tasks of one job with the same key go to the worker where that shard lives.
    pub shard: Option<u64>,
    /// The task takes milliseconds, so it may queue on a worker behind running ones to save a round trip.
    /// Other tasks are sent only to a free slot.
    pub brief: bool,
    /// The most slots that it could use. It gets more than one only if they would otherwise idle.
    pub slots: usize,
    pub lane: Option<Lane>,
}

/// A GPU runs together those tasks of a job that have one key, as many as its memory holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lane {
    pub key: u64,
    pub bytes: u64,
}

/// A task, and where its outcome is awaited.
pub(crate) type Call = (TaskRequest, oneshot::Sender<Outcome>);

/// A plan's handle on its job.
#[derive(Clone)]
pub struct Job {
    pub(crate) entry: Arc<Entry>,
    pub(crate) blobs: Blobs,
    /// Bounded by the `run` futures that the plan starts. Making them wait for room here would save no
    /// memory, would reorder them, and could deadlock a plan that stops polling some of them.
    pub(crate) calls: mpsc::UnboundedSender<Call>,
    pub(crate) new_steps: mpsc::UnboundedSender<NewStep>,
    pub(crate) earlier_steps: Arc<Mutex<HashMap<Digest, Bytes>>>,
}

impl Job {
    pub fn id(&self) -> JobId {
        self.entry.id
    }

    /// Runs a task on some worker, again if need be. Tasks are dispatched in order of first poll.
    pub async fn run(&self, task: TaskRequest) -> Result<Bytes, Failure> {
        check_size("a task's spec", task.spec.len(), PAYLOAD_BYTES)?;
        let (reply, outcome) = oneshot::channel();
        self.calls.send((task, reply)).map_err(|_| self.ended())?;
        outcome.await.map_err(|_| self.ended())?
    }

    /// What an earlier run of this job stored under `key`.
    pub fn recall(&self, key: Digest) -> Option<Bytes> {
        let value = self.earlier_steps.lock().unwrap_or_else(PoisonError::into_inner).get(&key).cloned()?;
        self.entry.progress.send_modify(|progress| progress.recalled += 1);
        Some(value)
    }

    /// Stores a finished step for later runs of this job, with the `blobs` that it refers to.
    pub async fn store(&self, key: Digest, value: Bytes, blobs: Vec<Digest>) -> Result<(), Failure> {
        let (step, (on_stored, stored)) = (Step { key: Digest::join(&[key]), value }, oneshot::channel());
        self.new_steps.send(NewStep { step, blobs, on_stored }).map_err(|_| self.ended())?;
        stored.await.map_err(|_| self.ended())
    }

    fn ended(&self) -> Failure {
        Failure::failed(format!("job {} has ended", self.id()))
    }

    pub fn blobs(&self) -> &Blobs {
        &self.blobs
    }

    /// Shows the client a new stage of `total` steps.
    pub fn begin_stage(&self, name: &str, total: u64) {
        self.entry.progress.send_modify(|progress| {
            (progress.stage, progress.done, progress.total) = (name.into(), 0, total);
        });
    }

    pub fn advance(&self, steps: u64) {
        self.entry.progress.send_modify(|progress| progress.done = progress.done.saturating_add(steps));
    }
}
