use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use arbora_proto::wire::{self, Hello};
use arbora_proto::{Access, Connection, Failure, limits};
use arbora_store::{Roots, Store};
use tokio_util::sync::CancellationToken;

use crate::cache::Cache;
use crate::link::Link;
use crate::reader::{KEPT_PIECES_PER_SLOT, PIECE_BYTES};
use crate::slots::Slots;
use crate::{Options, Runner};

/// Short, because it adds to the time a cluster takes to recover.
const REDIAL_DELAY: Duration = Duration::from_millis(200);

/// Slots and a cache, ready to serve a coordinator. Dropping it does not wait for running tasks.
pub struct Worker {
    pub(crate) hello: Hello,
    pub(crate) slots: Slots,
    pub(crate) cache: Arc<Cache>,
    /// Apart, since a large raster would otherwise fill the cache with pieces that are never read again.
    pub(crate) pieces: Arc<Cache>,
    pub(crate) roots: Arc<Roots>,
    pub(crate) draining: CancellationToken,
    is_joined: AtomicBool,
}

/// What a worker tells probes and Prometheus.
pub struct Vitals {
    /// It is in a cluster, and is not draining.
    pub takes_tasks: bool,
    pub slots: usize,
    pub running_tasks: usize,
    pub cache_bytes: u64,
    pub cache_limit_bytes: u64,
}

impl Worker {
    pub fn start(options: Options, runner: impl Runner) -> Result<Self, Failure> {
        limits::check_slots(options.slots)?;
        let piece_bytes =
            (options.slots as u64 * KEPT_PIECES_PER_SLOT * PIECE_BYTES).min(options.cache_bytes / 4);
        Ok(Self {
            hello: Hello {
                version: wire::version(),
                slots: options.slots as u32,
                device: runner.device(),
                lane_bytes: options.lane_bytes,
            },
            slots: Slots::start(options.slots, runner)?,
            cache: Cache::new(options.cache_bytes - piece_bytes)?,
            pieces: Cache::of_passing_values(piece_bytes)?,
            roots: options.roots,
            draining: CancellationToken::new(),
            is_joined: AtomicBool::default(),
        })
    }

    /// Takes tasks over `connection` until it ends. Dropping the future leaves the cluster.
    pub async fn serve(&self, connection: Connection) -> Result<(), Failure> {
        Link::join(self, connection).await?.stay().await
    }

    /// Takes tasks from a cluster, dialling again whenever it is lost. Returns only if drained, refused or broken.
    ///
    /// Given the cluster's `store`, blobs do not pass through the coordinator.
    pub async fn serve_cluster(&self, access: &Access, store: Option<Store>) -> Result<(), Failure> {
        let mut last_complaint = None;
        loop {
            let join = async {
                let connection = Connection::dial(access).await?;
                Link::join(self, store.iter().cloned().fold(connection, Connection::with_store)).await
            };
            let stay = match self.draining.run_until_cancelled(join).await {
                Some(Ok(link)) => {
                    last_complaint = None;
                    self.is_joined.store(true, Relaxed);
                    let stay = link.stay().await;
                    self.is_joined.store(false, Relaxed);
                    self.slots.reclaim();
                    stay
                }
                Some(Err(failure)) => Err(failure),
                None => Ok(()),
            };
            match stay {
                _ if self.draining.is_cancelled() => return Ok(()),
                Ok(()) => tracing::info!("the coordinator closed the connection; dialling again"),
                Err(refusal) if !refusal.is_transient() => return Err(refusal),
                Err(failure) if last_complaint.as_ref() == Some(&failure) => {}
                Err(failure) => {
                    tracing::warn!("{failure}; dialling again");
                    last_complaint = Some(failure);
                }
            }
            tokio::time::sleep(REDIAL_DELAY).await;
        }
    }

    pub fn vitals(&self) -> Vitals {
        Vitals {
            takes_tasks: self.is_joined.load(Relaxed) && !self.draining.is_cancelled(),
            slots: self.hello.slots as usize,
            running_tasks: self.slots.busy(),
            cache_bytes: self.cache.bytes() + self.pieces.bytes(),
            cache_limit_bytes: self.cache.limit_bytes() + self.pieces.limit_bytes(),
        }
    }

    /// Asks for no more tasks. The coordinator closes the connection once the last one is reported.
    pub fn drain(&self) {
        self.draining.cancel();
    }
}
