use std::sync::Arc;

use arbora_proto::{Blobs, Failure};
use arbora_store::{Digest, Reference, Roots};
use bytes::Bytes;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::Reader;
use crate::cache::Scope;

/// What the tasks of one job share on a worker.
pub(crate) struct JobSite {
    pub blobs: Blobs,
    pub roots: Arc<Roots>,
    pub cache: Scope,
    pub pieces: Scope,
    pub cancellation: CancellationToken,
    pub runtime: Handle,
}

impl JobSite {
    pub fn block_on<T, E: Into<Failure>>(
        &self,
        call: impl Future<Output = Result<T, E>>,
    ) -> Result<T, Failure> {
        let outcome = self.runtime.block_on(self.cancellation.run_until_cancelled(call));
        outcome.ok_or_else(cancelled)?.map_err(Into::into)
    }
}

/// What a running task may ask of its worker.
pub struct Context {
    pub(crate) job: Arc<JobSite>,
    pub(crate) threads: usize,
    pub(crate) cancellation: CancellationToken,
}

impl Context {
    /// Fetches a blob, blocking. It is not kept: decode it inside [`Context::cached`] for that.
    pub fn blob(&self, digest: Digest) -> Result<Bytes, Failure> {
        self.job.block_on(self.job.blobs.get(digest))
    }

    /// Stores a blob, blocking.
    pub fn put(&self, content: Bytes) -> Result<Digest, Failure> {
        self.job.block_on(self.job.blobs.put(content))
    }

    /// The file at `url`, or the files under it, if the worker may read there.
    pub fn list(&self, url: &str) -> Result<Vec<Reference>, Failure> {
        self.job.block_on(self.job.roots.list(url))
    }

    pub fn open(&self, file: &Reference) -> Result<Reader, Failure> {
        Ok(Reader::in_place(&self.job, self.job.roots.open(file)?, file.bytes))
    }

    /// Opens a file that was uploaded in pieces of [`PIECE_BYTES`](crate::PIECE_BYTES).
    pub fn open_pieces(&self, pieces: Arc<Vec<Digest>>, bytes: u64) -> Reader {
        Reader::in_pieces(&self.job, pieces, bytes)
    }

    /// The `T` that this job keeps under `key`, or else the one that `load` returns with its size in bytes.
    ///
    /// Tasks that ask at the same time share one load, and `load` may itself ask for other values.
    /// A value can be evicted at any time, so `load` must always be able to rebuild it.
    pub fn cached<T: Send + Sync + 'static>(
        &self,
        key: Digest,
        load: impl FnOnce() -> Result<(T, usize), Failure>,
    ) -> Result<Arc<T>, Failure> {
        self.job.cache.get_or_load(key, load)
    }

    /// Frees what is kept under `key` without waiting for the job to end.
    pub fn uncache(&self, key: Digest) {
        self.job.cache.remove(key);
    }

    /// How many slots the task was granted, and so how many threads it may keep busy, its own included.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Whether the result is no longer wanted. A long task should then return; its result is ignored.
    pub fn is_cancelled(&self) -> bool {
        self.cancellation.is_cancelled()
    }
}

/// Transient, so that a task given up by a departing worker can never fail its job.
pub(crate) fn cancelled() -> Failure {
    Failure::transient("the task was cancelled")
}
