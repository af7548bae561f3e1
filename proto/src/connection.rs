use arbora_store::{Digest, Store};
use bytes::Bytes;
use tonic::transport::Channel;

use crate::blobs::Route;
use crate::limits::{MESSAGE_BYTES, NAME_BYTES, PAYLOAD_BYTES, check_size};
use crate::line::Line;
use crate::wire::job_update::Update;
use crate::wire::jobs_client::JobsClient;
use crate::wire::tasks_client::TasksClient;
use crate::wire::{self, Alteration, Empty, JobName, Submission};
use crate::{Access, Blobs, Change, Failure, JobId, JobRecord, Outcome, Progress, Status, transport};

/// A client's or a worker's link to a cluster. Its calls ride out a change of coordinator. Clones share it.
#[derive(Clone)]
pub struct Connection {
    line: Line,
    route: Route,
}

impl Connection {
    /// Connects over mutual TLS.
    pub async fn dial(access: &Access) -> Result<Self, Failure> {
        let line = Line::new(transport::dial(access).await?, Some(access.clone()));
        Ok(Self { route: Route::ThroughCoordinator(line.clone()), line })
    }

    pub fn in_process(channel: Channel, store: Store) -> Self {
        Self { line: Line::new(channel, None), route: Route::Direct(store) }
    }

    /// Lets blobs bypass the coordinator, because its store is at hand.
    #[must_use]
    pub fn with_store(self, store: Store) -> Self {
        Self { route: Route::Direct(store), ..self }
    }

    /// For a worker to write a job's blobs, and for anyone to read them.
    pub fn blobs(&self, job: JobId) -> Blobs {
        Blobs::of_job(self.route.clone(), job)
    }

    /// For a client to upload the inputs of a job that it will submit.
    pub fn uploads(&self, job: JobId) -> Blobs {
        Blobs::for_uploads(self.route.clone(), job)
    }

    /// Starts a job, which then runs whether or not anybody waits for it.
    pub async fn submit(&self, submission: Submission) -> Result<(), Failure> {
        submission.check()?;
        let submission = &submission;
        self.line
            .call(|channel| async move { jobs(channel).submit(submission.clone()).await.map(drop) })
            .await
    }

    /// Waits for the job's result, however long the cluster is away. `on_news` hears of the job's progress
    /// about ten times a second, and of each failure to reach the cluster.
    pub async fn wait(&self, job: JobId, mut on_news: impl FnMut(Result<&Progress, &Failure>)) -> Outcome {
        loop {
            let channel = self.line.channel();
            let follow = async {
                let mut updates =
                    jobs(Channel::clone(&channel)).wait(JobName { job: job.0 }).await?.into_inner();
                while let Some(message) = updates.message().await? {
                    match message.update {
                        Some(Update::Progress(progress)) => on_news(Ok(&progress)),
                        Some(Update::Outcome(outcome)) => return Ok(outcome),
                        None => {}
                    }
                }
                Err(Failure::transient("the coordinator stopped leading"))
            };
            let failure = match follow.await {
                Ok(outcome) => return outcome.into(),
                Err(failure) => failure,
            };
            if failure.is_transient() {
                on_news(Err(&failure));
            }
            self.line.recover(&channel, failure).await?;
        }
    }

    pub async fn status(&self) -> Result<Status, Failure> {
        Ok(self.line.call(|channel| async { jobs(channel).get_status(Empty {}).await }).await?.into_inner())
    }

    /// Oldest first.
    pub async fn list(&self) -> Result<Vec<JobRecord>, Failure> {
        Ok(self.line.call(|channel| async { jobs(channel).list(Empty {}).await }).await?.into_inner().jobs)
    }

    pub async fn show(&self, job: JobId) -> Result<JobRecord, Failure> {
        let name = JobName { job: job.0 };
        Ok(self.line.call(|channel| async move { jobs(channel).show(name).await }).await?.into_inner())
    }

    pub async fn alter(&self, job: JobId, change: Change) -> Result<(), Failure> {
        let alteration = Alteration { job: job.0, change: change.into() };
        self.line.call(|channel| async move { jobs(channel).alter(alteration).await.map(drop) }).await
    }

    /// The clients' service, as it is on the wire.
    pub fn jobs(&self) -> JobsClient<Channel> {
        jobs(Channel::clone(&self.line.channel()))
    }

    /// The workers' service, as it is on the wire.
    pub fn tasks(&self) -> TasksClient<Channel> {
        TasksClient::new(Channel::clone(&self.line.channel())).max_decoding_message_size(MESSAGE_BYTES)
    }
}

fn jobs(channel: Channel) -> JobsClient<Channel> {
    JobsClient::new(channel).max_decoding_message_size(MESSAGE_BYTES)
}

impl Submission {
    pub fn new(job: JobId, title: &str, spec: Bytes) -> Self {
        Self { version: wire::version(), job: job.0, title: title.into(), spec, ..Self::default() }
    }

    /// Adds what lets the job outlive its client: the uploads to keep, and the one that is its delivery.
    #[must_use]
    pub fn keeping(self, uploads: &Blobs, delivery: Digest) -> Self {
        Self { inputs: Digest::join(&uploads.uploaded()), delivery: Digest::join(&[delivery]), ..self }
    }

    /// The client checks so as not to send in vain, and the coordinator because it trusts no peer.
    pub fn check(&self) -> Result<(), Failure> {
        wire::check_version(&self.version)?;
        check_size("the job's title", self.title.len(), NAME_BYTES)?;
        check_size("the name of the job's delivery", self.delivery.len(), NAME_BYTES)?;
        check_size("the job's spec", self.spec.len() + self.inputs.len(), PAYLOAD_BYTES)
    }
}
