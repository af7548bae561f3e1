//! A job's life. Each change is in the ledger before a client hears of it, and each is safe to ask for twice.

use std::sync::Arc;

use arbora_proto::wire::now;
use arbora_proto::{Failure, JobId, JobRecord, JobState, Submission};
use arbora_store::{Digest, Shelf};
use prost::Message;

use super::Entry;
use crate::coordinator::Shared;
use crate::driver::drive;

const FORMAT: u32 = 1;

impl Shared {
    pub async fn recover_jobs(self: &Arc<Self>) -> Result<(), Failure> {
        for stored in self.ledger.load().await? {
            let Some(record) = JobRecord::decode(stored).ok().filter(|record| record.format == FORMAT) else {
                tracing::error!("skipping a job whose record is damaged or from a later version");
                continue;
            };
            let (id, state) = (JobId(record.job), record.state());
            self.adopt(record);
            if state == JobState::Removing {
                tokio::spawn(self.clone().remove(id));
            }
        }
        Ok(())
    }

    pub async fn submit(self: Arc<Self>, submission: Submission) -> Result<(), Failure> {
        submission.check()?;
        let Submission { version, job, title, spec, inputs, delivery } = submission;
        let turn = self.registry.turn.lock().await;
        if self.registry.find(JobId(job)).is_ok() {
            return Ok(());
        }
        self.registry.check_room(JobId(job))?;
        self.ledger.confirm().await?;
        let spec = Digest::join(&[self.store.put(Shelf::Job(job), spec).await?]);
        self.store.put_inputs(job, inputs).await?;
        // A copy, since a slice would keep the whole message in memory for as long as the record.
        let delivery = delivery.to_vec().into();
        let record =
            JobRecord { format: FORMAT, job, title, version, spec, delivery, ..JobRecord::default() };
        self.change_to(JobRecord { submitted_at: now(), ..record }).await?;
        drop(turn);
        self.uploads.release(JobId(job)).await;
        Ok(())
    }

    pub async fn cancel(self: Arc<Self>, id: JobId) -> Result<(), Failure> {
        let entry = self.registry.find(id)?;
        entry.stop.cancel();
        entry.ended.wait().await;
        Ok(())
    }

    pub async fn resume(self: Arc<Self>, id: JobId) -> Result<(), Failure> {
        let _turn = self.registry.turn.lock().await;
        let record = self.registry.find(id)?.describe();
        match record.state() {
            JobState::Running | JobState::Finished => Ok(()),
            JobState::Removing => Err(Failure::input(format!("job {id} is being removed"))),
            JobState::Failed | JobState::Cancelled => {
                self.registry.check_room(id)?;
                let state = JobState::Running.into();
                self.change_to(JobRecord { state, failure: None, ended_at: None, ..record }).await
            }
        }
    }

    pub async fn remove(self: Arc<Self>, id: JobId) -> Result<(), Failure> {
        let turn = self.registry.turn.lock().await;
        let Ok(entry) = self.registry.find(id) else { return Ok(()) };
        if entry.is_running() {
            return Err(Failure::input(format!("job {id} is running"))
                .with_hint(format!("stop it first with `arbora jobs cancel {id}`")));
        }
        // This mark lets the next leader finish the removal. A full store cannot take it, and must yet be freed.
        let record = JobRecord { state: JobState::Removing.into(), ..entry.describe() };
        self.save(&record).await.ok();
        self.adopt(record);
        drop(turn);

        self.ledger.confirm().await?;
        self.store.free_job(id.0).await?;
        self.uploads.free(&self.store, id).await?;
        self.ledger.delete(id).await?;
        self.registry.entries().remove(&id);
        Ok(())
    }

    /// Records how a run ended: with the name of a result, with a failure, or by being cancelled.
    pub async fn conclude(&self, entry: &Entry, ending: Option<Result<Digest, Failure>>) {
        let ended =
            |state: JobState| JobRecord { state: state.into(), ended_at: Some(now()), ..entry.describe() };
        let stopped = |state, failure: Failure| JobRecord { failure: Some(failure.into()), ..ended(state) };
        let mut record = match ending {
            Some(Ok(result)) => JobRecord { result: Digest::join(&[result]), ..ended(JobState::Finished) },
            Some(Err(failure)) => stopped(JobState::Failed, failure),
            None => stopped(JobState::Cancelled, Failure::failed(format!("job {} was cancelled", entry.id))),
        };
        // Unless the save works, the ledger says that the job runs, and the next leader will resume it.
        if let Err(failure) = self.save(&record).await {
            record = stopped(JobState::Failed, failure);
        }
        let cause = record.failure.as_ref().map(|failure| &failure.message);
        tracing::info!(job = %entry.id, state = record.state().name(), cause, "a job ended");
        entry.ended.set(record).ok();
    }

    async fn change_to(self: &Arc<Self>, record: JobRecord) -> Result<(), Failure> {
        self.save(&record).await.map(|()| self.adopt(record))
    }

    async fn save(&self, record: &JobRecord) -> Result<(), Failure> {
        self.ledger.save(JobId(record.job), record.encode_to_vec().into()).await
    }

    fn adopt(self: &Arc<Self>, record: JobRecord) {
        let entry = Arc::new(Entry::new(record, self.term.child_token()));
        self.registry.entries().insert(entry.id, entry.clone());
        if entry.is_running() {
            tokio::spawn(drive(self.clone(), entry));
        }
    }
}
