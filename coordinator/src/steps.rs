//! A job's finished steps, which let a second run of its plan skip what the first has done.

use std::collections::HashMap;
use std::time::Duration;

use arbora_proto::wire::{self, Step, StepBatch};
use arbora_proto::{Failure, JobId};
use arbora_store::Digest;
use bytes::Bytes;
use prost::Message;
use tokio::sync::{mpsc, oneshot};

use crate::coordinator::Shared;

const FORMAT: u32 = 1;
/// As many as a plan has under way, so that a store that is slow to sync does not set the pace.
const STEPS_PER_BATCH: usize = 1 << 15;
/// Writes slow down as they add up, so that a job of a million steps leaves thousands of objects to read.
const PAUSE_PER_BATCH: Duration = Duration::from_micros(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub struct NewStep {
    pub step: Step,
    pub blobs: Vec<Digest>,
    pub on_stored: oneshot::Sender<()>,
}

/// The steps of earlier runs, and how many batches they were in. Of two with one key, the first counts.
pub async fn load(shared: &Shared, job: JobId) -> Result<(HashMap<Digest, Bytes>, usize), Failure> {
    let batches = shared.store.steps(job.0).await?;
    let (mut steps, count) = (HashMap::new(), batches.len());
    for batch in batches {
        let batch = StepBatch::decode(batch).ok().filter(|batch| batch.format == FORMAT);
        let batch =
            batch.ok_or_else(|| Failure::failed("the job's steps are stored in an unknown format"))?;
        for Step { key, value } in batch.steps {
            steps.entry(wire::digest(&key)?).or_insert(value);
        }
    }
    Ok((steps, count))
}

/// Stores steps as they come, all that are waiting in one write. Returns only a failure.
pub async fn write(
    shared: &Shared,
    job: JobId,
    mut batches: usize,
    mut inbox: mpsc::UnboundedReceiver<NewStep>,
) -> Failure {
    let mut waiting = Vec::new();
    while inbox.recv_many(&mut waiting, STEPS_PER_BATCH).await > 0 {
        let batch = StepBatch { format: FORMAT, steps: waiting.iter().map(|new| new.step.clone()).collect() };
        let blobs: Vec<_> = waiting.iter().flat_map(|new| &new.blobs).copied().collect();
        let store = async {
            shared.ledger.confirm().await?;
            Ok(shared.store.put_steps(job.0, batches, batch.encode_to_vec().into(), &blobs).await?)
        };
        if let Err(failure) = store.await {
            return failure;
        }
        waiting.drain(..).for_each(|new| _ = new.on_stored.send(()));
        batches += 1;
        tokio::time::sleep(PAUSE_PER_BATCH.saturating_mul(batches as u32).min(LONGEST_PAUSE)).await;
    }
    // The plan has let go of its job, so it will store nothing more.
    std::future::pending().await
}
