//! Where the jobs' records are kept, by one coordinator at a time.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant};

use arbora_proto::{Failure, JobId};
use arbora_store::Store;
use bytes::Bytes;

/// A coordinator that was killed a moment ago may still be letting go of its lock.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

/// One leader's hold on the records. Once another leads, no call changes anything.
#[tonic::async_trait]
pub trait Ledger: Send + Sync + 'static {
    async fn load(&self) -> Result<Vec<Bytes>, Failure>;

    /// The record survives any crash once this has returned.
    async fn save(&self, job: JobId, record: Bytes) -> Result<(), Failure>;

    async fn delete(&self, job: JobId) -> Result<(), Failure>;

    /// Fails unless this coordinator still leads. It comes before writes to the store, which has no fence.
    async fn confirm(&self) -> Result<(), Failure> {
        Ok(())
    }

    /// Publishes a worker's description, or with none withdraws it.
    async fn set_member(&self, _worker: u64, _description: Option<String>) -> Result<(), Failure> {
        Ok(())
    }
}

/// The ledger of a sole coordinator.
pub struct StoreLedger {
    store: Store,
    _lock: Option<File>,
}

impl StoreLedger {
    /// For a store that no other process uses.
    pub fn private(store: Store) -> Self {
        Self { store, _lock: None }
    }

    /// For the store in `folder`, under a lock that the operating system frees when this process dies.
    pub async fn lock(store: Store, folder: &Path) -> Result<Self, Failure> {
        let refuse = |cause| Failure::input(format!("cannot keep a store in {}: {cause}", folder.display()));
        let lock = File::create(folder.join("lock")).map_err(|error| refuse(error.to_string()))?;
        let began = Instant::now();
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Self { store, _lock: Some(lock) }),
                Err(TryLockError::Error(error)) => return Err(refuse(error.to_string())),
                Err(TryLockError::WouldBlock) if began.elapsed() > LOCK_PATIENCE => {
                    return Err(refuse("another coordinator is using it".to_owned())
                        .with_hint("several coordinators need --etcd"));
                }
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_PATIENCE / 40).await,
            }
        }
    }
}

#[tonic::async_trait]
impl Ledger for StoreLedger {
    async fn load(&self) -> Result<Vec<Bytes>, Failure> {
        Ok(self.store.records().await?)
    }

    async fn save(&self, job: JobId, record: Bytes) -> Result<(), Failure> {
        Ok(self.store.put_record(job.0, record).await?)
    }

    async fn delete(&self, job: JobId) -> Result<(), Failure> {
        Ok(self.store.delete_record(job.0).await?)
    }
}
