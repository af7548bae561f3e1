use std::sync::{Arc, PoisonError, RwLock, TryLockError};
use std::time::Duration;

use arbora_learn::{Kernels, Tensor};
use arbora_proto::Failure;
use arbora_store::Digest;
use arbora_worker::{Context, Runner};
use bytes::Bytes;

use crate::fold::SeriesFold;
use crate::{AnyTask, Error, Result, codec};

const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Runs every kind of task on one device.
pub struct Tasks {
    kernels: Kernels,
    /// Running tasks share this. A task that ran out of GPU memory takes it alone.
    memory_lock: RwLock<()>,
}

impl Tasks {
    pub fn new(kernels: Kernels) -> Self {
        Self { kernels, memory_lock: RwLock::default() }
    }
}

impl Runner for Tasks {
    fn device(&self) -> String {
        self.kernels.name()
    }

    fn run(&self, spec: &[u8], context: &Context) -> Result<Bytes, Failure> {
        let kernels = &self.kernels.with_threads(context.threads());
        let run_task = || codec::decode::<AnyTask>(spec)?.run(&Site { kernels, context });
        let shared = self.memory_lock.read().unwrap_or_else(PoisonError::into_inner);
        let outcome = run_task();
        drop(shared);
        if !outcome.as_ref().is_err_and(Error::is_out_of_memory) {
            return Ok(outcome?);
        }
        // A blocking wait would ignore cancellation, and hold up every new task behind the longest running one.
        while !context.is_cancelled() {
            match self.memory_lock.try_write() {
                Err(TryLockError::WouldBlock) => std::thread::sleep(POLL_INTERVAL),
                _exclusive => return Ok(run_task()?),
            }
        }
        Ok(outcome?)
    }

    fn run_together(&self, specs: &[Bytes], context: &Context) -> Result<Vec<Bytes>, Failure> {
        let fold = |spec: &Bytes| match codec::decode(spec)? {
            AnyTask::SeriesFold(fold) => Ok(*fold),
            _ => Err(Error::failed("only folds run together")),
        };
        let folds = specs.iter().map(fold).collect::<Result<Vec<_>>>()?;
        let kernels = &self.kernels.with_threads(context.threads());
        let _shared = self.memory_lock.read().unwrap_or_else(PoisonError::into_inner);
        let outcomes = SeriesFold::run_together(&folds, &Site { kernels, context })?;
        Ok(outcomes.iter().map(codec::encode).collect::<Result<_>>()?)
    }

    /// CUDA reports most errors once. After an illegal access or a fault of the card, every call in the process fails.
    fn check_device(&self) -> Result<(), Failure> {
        let device = self.kernels.device();
        device.synchronize().or_else(|_| device.synchronize()).map_err(|cause| {
            Failure::failed(format!("{} has stopped working: {cause}", self.kernels.name()))
                .with_hint("start again, which checks the card, or pass --device cpu")
        })
    }
}

/// Where a task runs.
pub struct Site<'a> {
    pub(crate) kernels: &'a Kernels,
    pub(crate) context: &'a Context,
}

impl Site<'_> {
    /// What the job keeps on this worker under `key`, or else what `load` returns with its size in bytes.
    pub(crate) fn cached<T: Send + Sync + 'static>(
        &self,
        key: Digest,
        load: impl FnOnce() -> Result<(T, usize)>,
    ) -> Result<Arc<T>> {
        Ok(self.context.cached(key, || Ok(load()?))?)
    }

    pub(crate) fn cached_tensor(
        &self,
        key: Digest,
        load: impl FnOnce() -> Result<Tensor>,
    ) -> Result<Arc<Tensor>> {
        self.cached(key, || {
            let tensor = load()?;
            let bytes = tensor.elem_count() * size_of::<f32>();
            Ok((tensor, bytes))
        })
    }
}
