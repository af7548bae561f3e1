//! Uploads are shared between jobs. This keeps the removal of one job from freeing what another is about to use.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use arbora_proto::{Failure, JobId};
use arbora_store::{Digest, Store, UPLOAD_GRACE};
use tokio::sync::Mutex;

/// For each job that is yet to be submitted: when its client was last heard, and what it has uploaded.
#[derive(Default)]
pub struct Uploads(Mutex<HashMap<JobId, (Instant, HashSet<Digest>)>>);

impl Uploads {
    pub async fn hold(&self, job: JobId, digest: Digest) {
        let mut held = self.0.lock().await;
        let (last_heard, digests) = held.entry(job).or_insert_with(|| (Instant::now(), HashSet::new()));
        *last_heard = Instant::now();
        digests.insert(digest);
    }

    /// For when the store has the job's list of inputs.
    pub async fn release(&self, job: JobId) {
        self.0
            .lock()
            .await
            .retain(|&holder, (last_heard, _)| holder != job && last_heard.elapsed() < UPLOAD_GRACE);
    }

    pub async fn free(&self, store: &Store, job: JobId) -> Result<(), Failure> {
        // Locked throughout, so that no client is told of a blob that is being deleted.
        let held = self.0.lock().await;
        let spared = held.values().flat_map(|(_, digests)| digests).copied().collect();
        Ok(store.free_uploads(job.0, spared).await?)
    }
}
