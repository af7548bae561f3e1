//! A plan's typed handle on the workers.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use arbora_coordinator::{Job, Lane, TaskRequest};
use arbora_proto::{Blobs, Outcome};
use arbora_store::Digest;
use arbora_tasks::source::{ListSources, Location, Source};
use arbora_tasks::{Error, Result, Task, codec};
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;

/// How much of one list is under way at once: more than a cluster's slots, and little for the coordinator to hold.
const WINDOW: usize = 1 << 15;

#[derive(Clone)]
pub struct Cluster {
    job: Job,
    /// What the names of stored steps begin with.
    scope: String,
    step_names: Arc<Mutex<HashSet<String>>>,
    shared_work: Arc<Mutex<HashMap<Digest, Arc<OnceCell<Outcome>>>>>,
    shows_progress: bool,
}

impl Cluster {
    pub(crate) fn new(job: Job) -> Self {
        Self {
            job,
            scope: String::new(),
            step_names: Arc::default(),
            shared_work: Arc::default(),
            shows_progress: true,
        }
    }

    pub async fn run<T: Task>(&self, task: T) -> Result<T::Output> {
        let (shard, slots) = (task.shard()?.map(|digest| digest.prefix()), task.slots());
        let lane = task.lane()?.map(|(key, bytes)| Lane { key: key.prefix(), bytes });
        let request = TaskRequest { spec: codec::encode(&task.into())?, shard, brief: T::BRIEF, slots, lane };
        let key = T::STORED.then(|| Digest::of(&request.spec));
        self.once(key, async { Ok(self.job.run(request).await?) }).await
    }

    /// The tasks' outputs, in the tasks' order.
    pub async fn run_all<T: Task>(&self, tasks: Vec<T>) -> Result<Vec<T::Output>> {
        all_of(tasks.into_iter().map(|task| self.run(task))).await
    }

    /// Like [`Self::run_all`], shown to the user as a stage with a step for each task.
    pub async fn run_stage<T: Task>(&self, name: &str, tasks: Vec<T>) -> Result<Vec<T::Output>> {
        self.begin_stage(name, tasks.len());
        all_of(tasks.into_iter().map(|task| self.step(self.run(task)))).await
    }

    /// Like [`Self::run_stage`], for very many tasks: each is made from its number when its turn nears.
    pub async fn run_numbered<T: Task>(
        &self,
        name: &str,
        count: usize,
        task: impl Fn(usize) -> T,
    ) -> Result<Vec<T::Output>> {
        self.begin_stage(name, count);
        all_of((0..count).map(move |number| self.step(self.run(task(number))))).await
    }

    /// Stores what `work` returns, with the blobs that it names, so that a resumed job does not do it again.
    ///
    /// No two steps of a job may have one name: see [`Self::within`].
    pub async fn stored<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let name = format!("{}{name}", self.scope);
        if !self.step_names.lock().unwrap_or_else(PoisonError::into_inner).insert(name.clone()) {
            return Err(
                Error::failed(format!("two steps are named `{name}`")).with_hint("this is a bug in Arbora")
            );
        }
        self.once(Some(Digest::of(name.as_bytes())), async { codec::encode(&work.await?) }).await
    }

    /// What an earlier run stored under `key`, or else what `work` returns, once that is stored in turn.
    async fn once<T: DeserializeOwned>(
        &self,
        key: Option<Digest>,
        work: impl Future<Output = Result<Bytes>>,
    ) -> Result<T> {
        if let Some(value) = key.and_then(|key| self.job.recall(key)) {
            return codec::decode(&value);
        }
        let value = work.await?;
        if let Some(key) = key {
            self.job.store(key, value.clone(), codec::digests_in(&value)).await?;
        }
        codec::decode(&value)
    }

    /// A handle for one part of the job, such as a fold, whose steps may be named like those of other parts.
    pub fn within(&self, part: &str) -> Self {
        Self { scope: format!("{}{part}/", self.scope), ..self.clone() }
    }

    /// Does `work` once for all parts of the job that ask with this `key`, on a handle that shows no progress.
    /// What it returns is held until the job ends, so it should be small.
    pub async fn shared<T: Serialize + DeserializeOwned, Work: Future<Output = Result<T>>>(
        &self,
        key: Digest,
        work: impl FnOnce(Self) -> Work,
    ) -> Result<T> {
        let cell =
            self.shared_work.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        let own = Self {
            scope: format!("{key}/"),
            step_names: Arc::default(),
            shows_progress: false,
            ..self.clone()
        };
        let outcome = cell.get_or_init(|| async { Ok(codec::encode(&work(own).await?)?) }).await;
        codec::decode(&outcome.clone()?)
    }

    /// The files that a user's argument stands for.
    pub async fn sources(&self, location: &Location) -> Result<Vec<Source>> {
        match location {
            Location::Known(source) => Ok(vec![source.clone()]),
            Location::Url(url) => self.run(ListSources(url.clone())).await,
        }
    }

    /// A stage of no steps is one whose length is unknown.
    pub fn begin_stage(&self, name: &str, steps: usize) {
        if self.shows_progress {
            self.job.begin_stage(name, steps as u64);
        }
    }

    /// Counts `work` as a step of the current stage.
    pub async fn step<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        work.await.inspect(|_| self.advance(1))
    }

    pub fn advance(&self, steps: usize) {
        if self.shows_progress {
            self.job.advance(steps as u64);
        }
    }

    pub fn blobs(&self) -> &Blobs {
        self.job.blobs()
    }
}

/// Every result in order, or the first error as soon as it happens.
pub async fn all<T>(work: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    all_of(work.into_iter()).await
}

pub async fn all_of<T>(mut waiting: impl Iterator<Item = impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    let (mut running, mut results) = (FuturesUnordered::new(), Vec::new());
    loop {
        for work in waiting.by_ref().take(WINDOW - running.len()) {
            let place = results.len();
            results.push(None);
            running.push(async move { (place, work.await) });
        }
        match running.next().await {
            Some((place, result)) => results[place] = Some(result?),
            None => return Ok(results.into_iter().flatten().collect()),
        }
    }
}

/// Runs the coordinator's own share of the arithmetic off the threads that serve the network.
pub async fn compute<T: Send + 'static>(
    work: impl FnOnce() -> arbora_learn::Result<T> + Send + 'static,
) -> Result<T> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(Error::failed)??)
}
