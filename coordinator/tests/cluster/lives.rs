//! Jobs that are repeated, cancelled, resumed and removed.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Barrier};

use arbora_coordinator::{Job, Ledger, StoreLedger};
use arbora_proto::limits::RUNNING_JOBS;
use arbora_proto::{Change, JobId, JobRecord, JobState, Outcome, Role, Submission};
use arbora_store::{Digest, Store};
use bytes::Bytes;
use prost::Message;

use crate::toy::*;

const JOB: JobId = JobId(7);

fn submission(job: JobId) -> Submission {
    Submission::new(job, "toy", "spec".into())
}

/// A stored task, and then another that is not.
async fn two_tasks(_: Bytes, job: Job) -> Outcome {
    let key = Digest::of(b"first");
    if job.recall(key).is_none() {
        job.store(key, one_task("first".into(), job.clone()).await?, Vec::new()).await?;
    }
    job.advance(1);
    one_task("second".into(), job).await
}

#[tokio::test]
async fn a_repeated_submission_is_one_job() {
    let runs = Arc::new(AtomicUsize::new(0));
    let counter = runs.clone();
    let cluster = Cluster::start(Link::Tls, move |spec, _| {
        counter.fetch_add(1, Relaxed);
        async { Ok(spec) }
    })
    .await;
    let client = cluster.connect(Role::Client).await;
    tokio::try_join!(client.submit(submission(JOB)), client.submit(submission(JOB))).unwrap();
    client.wait(JOB, |_| {}).await.unwrap();
    client.submit(submission(JOB)).await.unwrap();
    assert_eq!(client.wait(JOB, |_| {}).await.unwrap(), "spec");
    assert_eq!((client.list().await.unwrap().len(), runs.load(Relaxed)), (1, 1));
}

#[tokio::test]
async fn a_cancelled_job_frees_its_slot_and_resumes_after_its_stored_step() {
    let cluster = Cluster::start(Link::Tls, two_tasks).await;
    let calls = AtomicUsize::new(0);
    let (started, mut has_started) = tokio::sync::watch::channel(false);
    let run = move |spec: &[u8], context: &_| match calls.fetch_add(1, Relaxed) {
        1 => started.send(true).map(|()| until_cancelled(spec, context)).unwrap(),
        call => Ok(format!("call {call}").into()),
    };
    cluster.add(worker(1, run)).await;
    let client = cluster.connect(Role::Client).await;
    client.submit(submission(JOB)).await.unwrap();
    has_started.changed().await.unwrap();
    assert!(client.alter(JOB, Change::Remove).await.unwrap_err().message.contains("is running"));

    client.alter(JOB, Change::Cancel).await.unwrap();
    assert!(client.wait(JOB, |_| {}).await.unwrap_err().message.contains("was cancelled"));
    cluster.status_when(|status| status.running_tasks == 0).await;
    client.alter(JOB, Change::Resume).await.unwrap();
    assert_eq!(client.wait(JOB, |_| {}).await.unwrap(), "call 2");

    client.alter(JOB, Change::Remove).await.unwrap();
    assert_eq!(client.list().await.unwrap(), []);
}

#[tokio::test]
async fn a_task_that_ignores_cancellation_loses_its_slot() {
    let cluster = Cluster::start(Link::Tls, one_task).await;
    let meeting = Arc::new(Barrier::new(2));
    let its_meeting = meeting.clone();
    let run = move |spec: &[u8], context: &_| {
        // Once to say that it has started, and once to be let go.
        (0..2).filter(|_| spec == b"spec").for_each(|_| _ = its_meeting.wait());
        echo(spec, context)
    };
    cluster.add(worker(1, run)).await;
    let client = cluster.connect(Role::Client).await;
    client.submit(submission(JOB)).await.unwrap();
    let meet = async || {
        let meeting = meeting.clone();
        tokio::task::spawn_blocking(move || meeting.wait()).await.unwrap()
    };
    meet().await;
    client.alter(JOB, Change::Cancel).await.unwrap();
    assert_eq!(cluster.run("next").await.unwrap(), "next");
    meet().await;
    assert_eq!(cluster.run("last").await.unwrap(), "last");
}

#[tokio::test]
async fn a_job_does_not_resume_under_another_version() {
    let store = Store::in_memory();
    let record = JobRecord { format: 1, job: JOB.0, version: "0.0.0".into(), ..JobRecord::default() };
    StoreLedger::private(store.clone()).save(JOB, record.encode_to_vec().into()).await.unwrap();
    let cluster = Cluster::start_on(store, Link::InProcess, one_task).await;
    let client = cluster.connect(Role::Client).await;
    assert!(client.wait(JOB, |_| {}).await.unwrap_err().message.contains("Arbora 0.0.0 began the job"));
    assert_eq!(client.show(JOB).await.unwrap().state(), JobState::Failed);
}

#[tokio::test]
async fn removing_a_job_spares_an_upload_that_another_is_about_to_use() {
    let cluster = Cluster::start(Link::Tls, |spec, _| async { Ok(spec) }).await;
    let client = cluster.connect(Role::Client).await;
    let (first, second) = (client.uploads(JobId(1)), client.uploads(JobId(2)));
    let (data, _) = tokio::try_join!(first.put("data".into()), second.put("data".into())).unwrap();
    for (job, uploads, is_kept) in [(JobId(1), first, true), (JobId(2), second, false)] {
        client.submit(submission(job).keeping(&uploads, data)).await.unwrap();
        client.wait(job, |_| {}).await.unwrap();
        client.alter(job, Change::Remove).await.unwrap();
        assert_eq!(uploads.get(data).await.is_ok(), is_kept);
    }
}

#[tokio::test]
async fn a_full_queue_refuses_a_job_until_there_is_room() {
    let cluster = Cluster::start(Link::InProcess, one_task).await;
    let client = cluster.connect(Role::Client).await;
    for job in 1..=RUNNING_JOBS as u64 {
        client.submit(submission(JobId(job))).await.unwrap();
    }
    assert!(client.submit(submission(JobId(0))).await.unwrap_err().message.contains("limit of 256"));
    client.alter(JOB, Change::Cancel).await.unwrap();
    client.submit(submission(JobId(0))).await.unwrap();
}
