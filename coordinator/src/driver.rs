//! One actor per job: it runs the plan, and carries the plan's tasks to the dispatcher and its steps to the store.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arbora_proto::limits::{LANES, PAYLOAD_BYTES, check_size};
use arbora_proto::{Blobs, Failure, JobRecord, wire};
use arbora_store::Digest;
use futures::FutureExt;
use tokio::sync::mpsc;
use tokio::task::coop::unconstrained;

use crate::coordinator::Shared;
use crate::job::Call;
use crate::registry::Entry;
use crate::{Job, steps};

const CALLS_PER_MESSAGE: usize = LANES;
const LULL: Duration = Duration::from_millis(5);

pub async fn drive(shared: Arc<Shared>, entry: Arc<Entry>) {
    let record = entry.describe();
    tracing::info!(job = %entry.id, title = record.title, "a job started");
    shared.dispatcher.start_job(entry.id).await;
    // A plan that panics fails only its job.
    let run = async {
        let ended = AssertUnwindSafe(run(&shared, &entry, &record)).catch_unwind().await;
        ended.unwrap_or_else(|panic| Err(Failure::panicked("the job's plan", &*panic)))
    };
    let ending = entry.stop.run_until_cancelled(run).await;
    shared.dispatcher.end_job(entry.id).await;
    shared.term.run_until_cancelled(shared.conclude(&entry, ending)).await;
}

/// Returns the name of the stored result.
async fn run(shared: &Shared, entry: &Arc<Entry>, record: &JobRecord) -> Result<Digest, Failure> {
    if record.version != wire::version() {
        let message =
            format!("Arbora {} began the job, so {} cannot go on with it", record.version, wire::version());
        return Err(Failure::failed(message).with_hint("run the command again to start afresh"));
    }
    let blobs = Blobs::direct(shared.store.clone(), entry.id);
    let spec = blobs.get(wire::digest(&record.spec)?).await?;
    let (earlier_steps, batches) = steps::load(shared, entry.id).await?;
    let ((calls, mut inbox), (new_steps, step_inbox)) =
        (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    let earlier_steps = Arc::new(Mutex::new(earlier_steps));
    let job = Job { entry: entry.clone(), blobs: blobs.clone(), calls, earlier_steps, new_steps };

    // These share a task with the plan, so that what it asks for together reaches the scheduler together.
    let writer = steps::write(shared, entry.id, batches, step_inbox);
    let courier = async {
        let mut calls: Vec<Call> = Vec::new();
        while inbox.recv_many(&mut calls, CALLS_PER_MESSAGE).await > 0 {
            // A plan's folds trickle out, and a GPU that was sent the first two would be busy for the rest.
            while calls.len() < CALLS_PER_MESSAGE && calls.iter().any(|(task, _)| task.lane.is_some()) {
                let room = CALLS_PER_MESSAGE - calls.len();
                let Ok(1..) = tokio::time::timeout(LULL, inbox.recv_many(&mut calls, room)).await else {
                    break;
                };
            }
            shared.dispatcher.submit(entry.id, std::mem::take(&mut calls)).await;
        }
        std::future::pending().await
    };
    // Tokio lets a task take 128 messages in a turn. A plan with thousands of answers waiting would poll them all
    // in each turn, and leave the writer none. It still yields as soon as it has taken those that have come.
    let plan = unconstrained(shared.planner.plan(spec, job));
    let result = tokio::select! {
        result = plan => result?,
        failure = writer => return Err(failure),
        never = courier => never,
    };
    check_size("the job's result", result.len(), PAYLOAD_BYTES)?;
    shared.ledger.confirm().await?;
    blobs.put(result).await
}
