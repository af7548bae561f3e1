use std::sync::Arc;
use std::time::Duration;

use arbora_proto::wire::job_update::Update;
use arbora_proto::wire::jobs_server::Jobs;
use arbora_proto::wire::{self, Alteration, Empty, JobList, JobName, JobUpdate, Submission};
use arbora_proto::{Change, Failure, JobId, JobRecord, Outcome, Progress, Status};
use futures::{StreamExt, stream};
use tonic::{Request, Response};

use super::{Replies, Reply};
use crate::coordinator::Shared;
use crate::registry::Entry;

/// Progress is sampled, so that a plan may advance as often as it likes.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

pub struct Service {
    pub shared: Arc<Shared>,
    pub address: String,
}

impl Service {
    /// Makes the change on a task of its own, so that a caller who hangs up cannot leave it half made.
    async fn make(&self, change: impl Future<Output = Result<(), Failure>> + Send + 'static) -> Reply<Empty> {
        let made = tokio::spawn(self.shared.term.clone().run_until_cancelled_owned(change)).await;
        made.ok().flatten().ok_or_else(|| Failure::transient("the coordinator stopped leading"))??;
        Ok(Response::new(Empty {}))
    }
}

#[tonic::async_trait]
impl Jobs for Service {
    type WaitStream = Replies<JobUpdate>;

    async fn submit(&self, submission: Request<Submission>) -> Reply<Empty> {
        self.make(self.shared.clone().submit(submission.into_inner())).await
    }

    async fn alter(&self, alteration: Request<Alteration>) -> Reply<Empty> {
        let (shared, job) = (self.shared.clone(), JobId(alteration.get_ref().job));
        match Change::try_from(alteration.get_ref().change).map_err(Failure::input)? {
            Change::Cancel => self.make(shared.cancel(job)).await,
            Change::Resume => self.make(shared.resume(job)).await,
            Change::Remove => self.make(shared.remove(job)).await,
        }
    }

    async fn wait(&self, name: Request<JobName>) -> Reply<Self::WaitStream> {
        let entry = self.shared.registry.find(JobId(name.get_ref().job))?;
        let updates = stream::unfold(Some((self.shared.clone(), entry)), |watched| async {
            let (shared, entry) = watched?;
            let update = next_update(&shared, &entry).await;
            let watched = matches!(update, Update::Progress(_)).then_some((shared, entry));
            Some((Ok(JobUpdate { update: Some(update) }), watched))
        });
        Ok(Response::new(updates.take_until(self.shared.term.clone().cancelled_owned()).boxed()))
    }

    async fn get_status(&self, _: Request<Empty>) -> Reply<Status> {
        let (leader, jobs) = (self.address.clone(), self.shared.registry.running());
        Ok(Response::new(Status { leader, jobs, ..self.shared.dispatcher.describe().await? }))
    }

    async fn list(&self, _: Request<Empty>) -> Reply<JobList> {
        Ok(Response::new(JobList { jobs: self.shared.registry.list() }))
    }

    async fn show(&self, name: Request<JobName>) -> Reply<JobRecord> {
        Ok(Response::new(self.shared.registry.find(JobId(name.get_ref().job))?.describe()))
    }
}

async fn next_update(shared: &Shared, entry: &Entry) -> Update {
    match tokio::time::timeout(PROGRESS_INTERVAL, entry.ended.wait()).await {
        Ok(record) => Update::Outcome(outcome(shared, record).await.into()),
        Err(_) => Update::Progress(Progress { waiting: why_idle(shared), ..entry.progress.borrow().clone() }),
    }
}

async fn outcome(shared: &Shared, record: &JobRecord) -> Outcome {
    match &record.failure {
        Some(failure) => Err(failure.clone().into()),
        None => Ok(shared.store.get(record.job, wire::digest(&record.result)?).await?),
    }
}

fn why_idle(shared: &Shared) -> Option<String> {
    (!shared.dispatcher.has_workers()).then(|| match &*shared.refused_version.borrow() {
        Some(theirs) => {
            format!("the cluster has no workers; it runs {} and refused one of {theirs}", wire::version())
        }
        None => "the cluster has no workers; start one with `arbora worker`".to_owned(),
    })
}
