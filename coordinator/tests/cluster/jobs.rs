//! Jobs on a healthy cluster.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arbora_coordinator::TaskRequest;
use arbora_proto::limits::PAYLOAD_BYTES;
use arbora_proto::{Failure, FailureKind, JobId, Role, Status, Submission};
use arbora_store::Digest;
use arbora_worker::PIECE_BYTES;
use bytes::Bytes;
use futures::FutureExt;
use futures::future::{pending, poll_fn, try_join_all};
use futures::stream::{FuturesOrdered, TryStreamExt};

use crate::toy::*;

#[tokio::test]
async fn thousands_of_tasks_run_once_each_in_order_of_first_poll() {
    const TASKS: usize = 3000;
    for link in LINKS {
        let cluster = Cluster::start(link, |_, job| async move {
            let run = |_| job.run(TaskRequest { brief: true, ..TaskRequest::default() });
            let results: Vec<_> = FuturesOrdered::from_iter((0..TASKS).map(run)).try_collect().await?;
            Ok(results.concat().into())
        })
        .await;
        let turns = AtomicUsize::new(0);
        cluster.add(worker(1, move |_, _| Ok(format!("{} ", turns.fetch_add(1, Relaxed)).into()))).await;

        let in_order: String = (0..TASKS).map(|turn| format!("{turn} ")).collect();
        assert_eq!(cluster.run("").await.unwrap(), in_order);
        let status = cluster.status_when(|_| true).await;
        assert_eq!((status.workers[0].device.as_str(), status.workers[0].tasks_done), ("toy", TASKS as u64));
        assert_eq!((status.jobs.len(), status.queued_tasks, status.running_tasks), (0, 0, 0));
    }
}

#[tokio::test]
async fn a_plan_polls_each_of_thousands_of_stored_steps_only_a_few_times() {
    const STEPS: usize = 4000;
    let cluster = Cluster::start(Link::InProcess, |_, job| async move {
        let (job, polls) = (&job, &AtomicUsize::new(0));
        let store = |step: usize| async move {
            let mut stored = pin!(job.store(Digest::of(&step.to_le_bytes()), Bytes::new(), Vec::new()));
            let counted = poll_fn(|context| {
                polls.fetch_add(1, Relaxed);
                stored.as_mut().poll(context)
            });
            counted.await
        };
        try_join_all((0..STEPS).map(store)).await?;
        Ok(polls.load(Relaxed).to_string().into())
    })
    .await;
    let polls: usize = str::from_utf8(&cluster.run("").await.unwrap()).unwrap().parse().unwrap();
    assert!(polls <= 3 * STEPS, "{polls}");
}

#[tokio::test]
async fn a_worker_keeps_only_a_few_pieces_of_an_uploaded_file() {
    const PIECES: u64 = 40;
    let cluster = Cluster::start(Link::InProcess, |spec, job| async move {
        one_task(spec, job.clone()).await?;
        // The end of the job would empty the cache.
        pending().await
    })
    .await;
    let (client, job) = (cluster.connect(Role::Client).await, JobId::random());
    let content: Bytes = (0..PIECE_BYTES + PIECES).map(|at| (at % 251) as u8).collect();
    let mut pieces = Vec::new();
    for start in 0..PIECES as usize {
        let piece = content.slice(start..start + PIECE_BYTES as usize);
        pieces.push(client.uploads(job).put(piece).await.unwrap());
    }
    let worker = Arc::new(worker(1, |spec, context| {
        let file = context.open_pieces(Arc::new(Digest::split(spec).collect()), PIECES * PIECE_BYTES);
        for piece in 0..PIECES {
            assert_eq!(file.read(piece * PIECE_BYTES..piece * PIECE_BYTES + 1)?[..], [piece as u8]);
        }
        Ok(Bytes::new())
    }));
    let (serving, connection) = (worker.clone(), cluster.connect(Role::Worker).await);
    tokio::spawn(async move { serving.serve(connection).await });
    client.submit(Submission::new(job, "", Digest::join(&pieces))).await.unwrap();

    let has_read = |status: &Status| status.workers.iter().any(|worker| worker.tasks_done == 1);
    assert!(has_read(&cluster.status_when(|status| has_read(status) || status.jobs.is_empty()).await));
    let kept = worker.vitals().cache_bytes / PIECE_BYTES;
    assert!((1..=16).contains(&kept), "{kept}");
}

#[tokio::test]
async fn a_shard_is_loaded_once_per_job() {
    let cluster = Cluster::start(Link::Tls, |_, job| async move {
        for _round in 0..5 {
            let task = |shard| TaskRequest {
                spec: vec![shard].into(),
                shard: Some(shard.into()),
                brief: true,
                ..TaskRequest::default()
            };
            try_join_all([0, 0, 1, 1].map(|shard| job.run(task(shard)))).await?;
        }
        Ok(Bytes::new())
    })
    .await;
    let loads = Arc::new(AtomicUsize::new(0));
    for _ in 0..2 {
        let loads = loads.clone();
        let load = move || Ok((loads.fetch_add(1, Relaxed), 8));
        cluster
            .add(worker(2, move |spec, context| {
                context.cached(Digest::of(spec), &load).map(|_| Bytes::new())
            }))
            .await;
    }
    cluster.status_when(|status| status.workers.len() == 2).await;
    for jobs in 1..=2 {
        cluster.run("").await.unwrap();
        assert_eq!(loads.load(Relaxed), 2 * jobs);
    }
}

#[tokio::test]
async fn blobs_travel_from_client_to_worker_and_back() {
    for link in LINKS {
        let cluster = Cluster::start(link, one_task).await;
        cluster
            .add(worker(1, |spec, context| {
                let doubled = context.blob(Digest::from_bytes(spec).unwrap())?.repeat(2);
                Ok(context.put(doubled.into())?.as_bytes().to_vec().into())
            }))
            .await;
        let (client, mut last_job) = (cluster.connect(Role::Client).await, JobId(0));
        for length in [0, 1 << 20, (5 << 20) + 3] {
            let content: Bytes = (0..length).map(|at: u32| (at % 251) as u8).collect();
            last_job = JobId::random();
            let blobs = client.uploads(last_job);
            let digest = blobs.put(content.clone()).await.unwrap();
            client.submit(Submission::new(last_job, "", Digest::join(&[digest]))).await.unwrap();
            let doubled = client.wait(last_job, |_| {}).await.unwrap();
            assert!(blobs.get(Digest::from_bytes(&doubled).unwrap()).await.unwrap() == content.repeat(2));
        }
        assert!(
            client
                .blobs(last_job)
                .get(Digest::of(b"absent"))
                .await
                .unwrap_err()
                .message
                .contains("is not in the store")
        );
    }
}

#[tokio::test]
async fn payloads_pass_up_to_the_limit_and_no_further() {
    let largest = Bytes::from(vec![1; PAYLOAD_BYTES as usize]);
    let too_large = || Bytes::from(vec![0; PAYLOAD_BYTES as usize + 1]);
    let cluster = Cluster::start(Link::Tls, move |spec, job| {
        one_task(if spec == "large spec" { too_large() } else { spec }, job)
    })
    .await;
    let run = move |spec: &[u8], context: &_| match spec {
        b"large result" => Ok(too_large()),
        _ => echo(spec, context),
    };
    cluster.add(worker(1, run)).await;

    assert!(cluster.run(largest.clone()).await.unwrap() == largest);
    for (spec, what) in [
        (too_large(), "the job's spec"),
        ("large spec".into(), "a task's spec"),
        ("large result".into(), "a task's result"),
    ] {
        let refusal = Failure::input(format!("{what} is 67108865 bytes, over the limit of 64 MiB"));
        assert_eq!(cluster.run(spec).await, Err(refusal));
    }
}

#[tokio::test]
async fn failures_and_panics_reach_the_client_and_harm_nothing_else() {
    let bad_input = || Failure::input("line 3: ‘x’ is not a number").with_hint("fix it");
    for link in LINKS {
        let cluster = Cluster::start(link, |spec, job| {
            assert!(spec != "plan", "lost the plot");
            one_task(spec, job)
        })
        .await;
        let run = move |spec: &[u8], context: &_| match spec {
            b"input" => Err(bad_input()),
            b"task" => panic!("lost {} marbles", spec.len()),
            _ => echo(spec, context),
        };
        cluster.add(worker(1, run)).await;

        assert_eq!(cluster.run("input").await, Err(bad_input()));
        assert_eq!(cluster.run("task").await.unwrap_err().message, "a task panicked: lost 4 marbles");
        assert_eq!(cluster.run("plan").await.unwrap_err().message, "the job's plan panicked: lost the plot");
        assert_eq!(cluster.run("fine").await.unwrap(), "fine");
    }
}

#[tokio::test]
async fn a_failed_job_cancels_its_running_tasks() {
    let cluster = Cluster::start(Link::InProcess, |_, job| {
        try_join_all(["endless", "bad", "endless"].map(|spec| one_task(spec.into(), job.clone())))
            .map(|results| results.map(|_| Bytes::new()))
    })
    .await;
    let run = |spec: &[u8], context: &_| match spec {
        b"bad" => Err(Failure::failed("diverged")),
        _ => until_cancelled(spec, context),
    };
    cluster.add(worker(2, run)).await;
    assert_eq!(cluster.run("").await, Err(Failure::failed("diverged")));
    let status = cluster.status_when(|status| status.running_tasks == 0).await;
    assert_eq!((status.queued_tasks, status.workers[0].tasks_done), (0, 0));
}

#[tokio::test]
async fn a_job_shows_progress_waits_for_a_worker_and_keeps_its_result() {
    let cluster = Cluster::start(Link::InProcess, |spec, job| {
        job.begin_stage("folds", 10);
        job.advance(3);
        one_task(spec, job)
    })
    .await;
    let client = cluster.connect(Role::Client).await;
    let job = JobId::random();
    client.submit(Submission::new(job, "leaves", "result".into())).await.unwrap();
    let status = cluster.status_when(|status| status.queued_tasks == 1).await;
    assert_eq!((&status.jobs[0].id, status.jobs[0].title.as_str()), (&job.to_string(), "leaves"));

    let (sender, mut shown) = tokio::sync::mpsc::unbounded_channel();
    let (result, ()) =
        tokio::join!(client.wait(job, |news| sender.send(news.unwrap().clone()).unwrap()), async {
            let progress = shown.recv().await.unwrap();
            assert_eq!((progress.stage.as_str(), progress.done, progress.total), ("folds", 3, 10));
            assert!(progress.waiting.unwrap().contains("no workers"));
            cluster.add(worker(1, echo)).await;
        });
    assert_eq!(result.unwrap(), "result");
    assert_eq!(client.wait(job, |_| {}).await.unwrap(), "result");
    assert_eq!(client.wait(JobId(0), |_| {}).await.unwrap_err().kind, FailureKind::Input);
}
