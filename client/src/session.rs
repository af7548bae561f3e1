//! Where a job runs: on a cluster, or on a coordinator and a worker inside this process.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use arbora_coordinator::{Coordinator, StoreLedger};
use arbora_learn::Kernels;
use arbora_plans::{Plan, Plans};
use arbora_proto::{Access, Blobs, Connection, Failure, FailureKind, JobId, Role, Submission};
use arbora_store::{Digest, Roots, is_url, without_secrets};
use arbora_tasks::source::{Location, Source};
use arbora_tasks::{Error, Result, codec};
use bytes::Bytes;
use clap::Args;
use indicatif::HumanBytes;
use serde_json::json;
use tokio::sync::SetOnce;

use crate::commands::AnyDelivery;
use crate::delivery::{Delivery, Destination};
use crate::journal::{self, LocalJob};
use crate::machine::Machine;
use crate::output::{Output, note, say};
use crate::progress::Meter;

#[derive(Args)]
#[command(next_help_heading = "Where it runs")]
pub struct ExecutionArgs {
    #[command(flatten)]
    cluster: ClusterOptions,
    #[command(flatten)]
    machine: Machine,
    /// Print the job's id and return; see `arbora jobs`
    #[arg(long, requires = "access")]
    detach: bool,
}

#[derive(Args)]
pub struct ClusterOptions {
    /// A cluster's access file, from `arbora access`
    #[arg(long, env = "ARBORA_ACCESS", global = true, value_name = "FILE")]
    access: Option<PathBuf>,
    /// Use these addresses instead of those in the access file
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',', requires = "access", global = true)]
    address: Vec<String>,
}

impl ClusterOptions {
    pub fn is_named(&self) -> bool {
        self.access.is_some()
    }

    pub fn read(&self, role: Role) -> Result<Access> {
        let missing =
            || Error::input("no cluster is named").with_hint(format!("pass --access {}", role.file_name()));
        let mut access = Access::read(self.access.as_ref().ok_or_else(missing)?, role)?;
        if !self.address.is_empty() {
            access.addresses.clone_from(&self.address);
        }
        Ok(access)
    }
}

/// One job, from its uploads to its output.
pub struct Session {
    connection: Connection,
    job: JobId,
    pub blobs: Blobs,
    is_remote: bool,
    is_detached: bool,
    /// The total memory of each GPU in this process. Unlike free memory, it is the same when a job resumes.
    gpu_bytes: Vec<u64>,
    began: Instant,
    /// Why a worker in this process gave up. No other will come, so the job must not wait for one.
    breakdown: Arc<SetOnce<Failure>>,
    _coordinator: Option<Coordinator>,
}

impl Session {
    pub async fn open(execution: &ExecutionArgs) -> Result<Self> {
        Self::open_on(execution, journal::store).await
    }

    /// With the store that this process is to use, if no cluster is named.
    pub async fn open_on(
        execution: &ExecutionArgs,
        local_store: fn() -> arbora_store::Store,
    ) -> Result<Self> {
        let (job, is_remote) = (JobId::random(), execution.cluster.is_named());
        let devices = if is_remote { Vec::new() } else { execution.machine.open_devices()? };
        let gpu_bytes =
            devices.iter().filter_map(Kernels::get_gpu_memory).map(|memory| memory.total_bytes).collect();
        let began = Instant::now();
        let breakdown = Arc::new(SetOnce::new());
        let (connection, _coordinator) = if is_remote {
            if execution.machine.is_chosen() {
                note("--device and --slots are for local jobs: this one runs on the cluster's workers");
            }
            (Connection::dial(&execution.cluster.read(Role::Client)?).await?, None)
        } else {
            let (store, workers) =
                (local_store(), execution.machine.start_workers(&devices, Roots::anywhere())?);
            let ledger = Arc::new(StoreLedger::private(store.clone()));
            let coordinator = Coordinator::start(store, ledger, Arc::new(Plans), Arc::default()).await?;
            for worker in workers {
                let (link, breakdown) =
                    (coordinator.connect_in_process(Role::Worker).await?, breakdown.clone());
                tokio::spawn(async move { worker.serve(link).await.map_err(|cause| breakdown.set(cause)) });
            }
            (coordinator.connect_in_process(Role::Client).await?, Some(coordinator))
        };
        let (blobs, is_detached) = (connection.uploads(job), execution.detach);
        Ok(Self { connection, job, blobs, is_remote, is_detached, gpu_bytes, began, breakdown, _coordinator })
    }

    /// For further jobs on the same uploads.
    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    /// How many times larger than the default to make `shard_count` shards of `shard_bytes` each, up to `max_factor`.
    ///
    /// A GPU finishes a default shard in less time than it takes to dispatch. Shards stay small against its memory, and
    /// numerous enough for every GPU to get `shards_per_gpu`. It is 1 unless the job runs on GPUs in this process.
    pub fn get_gpu_batch_factor(
        &self,
        shard_count: usize,
        shard_bytes: usize,
        shards_per_gpu: usize,
        max_factor: usize,
    ) -> usize {
        const MIN_SHARDS_IN_MEMORY: u64 = 64;
        let Some(total_bytes) = self.gpu_bytes.iter().min() else { return 1 };
        let memory_limit = (total_bytes / MIN_SHARDS_IN_MEMORY / shard_bytes.max(1) as u64) as usize;
        shard_count.div_ceil(shards_per_gpu * self.gpu_bytes.len()).min(memory_limit).clamp(1, max_factor)
    }

    /// Says how much is about to leave this machine.
    pub fn announce_upload(&self, what: &str, bytes: impl FnOnce() -> u64) {
        if self.is_remote {
            say(format!("uploading {what}: {}, less what the cluster already has", HumanBytes(bytes())));
        }
    }

    /// Makes a path of any size, or a URL, readable by the job's tasks. A path must name a file.
    pub async fn locate(&self, argument: &Path) -> Result<Location> {
        if let Some(url) = argument.to_str().filter(|argument| is_url(argument)) {
            return Ok(Location::Url(url.to_owned()));
        }
        let source = Source::in_place(argument)?;
        self.announce_upload(&source.name, || source.bytes());
        Ok(Location::Known(if self.is_remote {
            Source::upload(&self.blobs, argument).await?
        } else {
            source
        }))
    }

    /// Runs the session's one job, and has `delivery` turn its report into the command's output.
    pub async fn run<P: Plan>(
        self,
        title: &str,
        plan: P,
        delivery: impl Delivery<Report = P::Report>,
    ) -> Result<Output> {
        const TITLE_LETTERS: usize = 200;
        // Titles are logged, and a URL in one may be signed.
        let title = title.split(' ').map(without_secrets).collect::<Vec<_>>().join(" ");
        let title: String = title.chars().take(TITLE_LETTERS).collect();
        let (lineage, spec, delivery) = (plan.lineage()?, codec::encode(&plan.into())?, delivery.into());
        if self.is_remote {
            self.run_remotely(&title, spec, delivery).await
        } else {
            self.run_locally(&title, spec, lineage, delivery).await
        }
    }

    async fn run_remotely(&self, title: &str, spec: Bytes, delivery: AnyDelivery) -> Result<Output> {
        let stored_delivery = self.blobs.put(codec::encode(&delivery)?).await?;
        self.connection
            .submit(Submission::new(self.job, title, spec).keeping(&self.blobs, stored_delivery))
            .await?;
        if self.is_detached {
            let output = Output { text: self.job.to_string(), json: json!({}) };
            return Ok(output.of_job(self.job, self.began.elapsed().as_secs_f64()));
        }
        say(format!("job {} runs on even if this command is stopped; see `arbora jobs`", self.job));
        self.finish(self.job, delivery).await
    }

    async fn run_locally(
        &self,
        title: &str,
        spec: Bytes,
        lineage: Option<Digest>,
        delivery: AnyDelivery,
    ) -> Result<Output> {
        let fingerprint = journal::fingerprint(lineage.unwrap_or_else(|| Digest::of(&spec)))?;
        let resumed =
            LocalJob::resume(fingerprint).inspect(|job| note(format!("resuming interrupted job {}", job.id)));
        // With no cache folder to write to, the job runs all the same.
        let local = resumed.or_else(|| LocalJob::begin(self.job, fingerprint, title).ok());
        let job = local.as_ref().map_or(self.job, |local| local.id);
        let output = async {
            self.connection.submit(Submission::new(job, title, spec)).await?;
            self.finish(job, delivery).await
        };
        let output = output.await;
        let may_go_on = |Error(failure): &Error| lineage.is_some() && failure.kind != FailureKind::Input;
        if let Some(local) = local.filter(|_| !output.as_ref().is_err_and(may_go_on)) {
            local.remove().ok();
        }
        output
    }

    async fn finish(&self, job: JobId, delivery: AnyDelivery) -> Result<Output> {
        let explain = |Error(failure)| if self.is_remote { suggest_resuming(job, failure) } else { failure };
        let report = tokio::select! {
            report = follow(&self.connection, job) => report.map_err(explain)?,
            cause = self.breakdown.wait() => return Err(cause.clone().into()),
        };
        let seconds = self.began.elapsed().as_secs_f64();
        let output = delivery.deliver(&report, &Destination::new(self.connection.blobs(job), None)).await?;
        Ok(output.of_job(job, seconds))
    }
}

/// Shows the job's progress until it ends, and returns its report.
pub async fn follow(connection: &Connection, job: JobId) -> Result<Bytes> {
    let mut meter = Meter::new();
    Ok(connection.wait(job, move |news| meter.show(news)).await?)
}

/// For the failure of a cluster's job, which keeps its steps.
pub fn suggest_resuming(job: JobId, failure: Failure) -> Failure {
    if failure.kind == FailureKind::Input || failure.hint.is_some() {
        return failure;
    }
    failure.with_hint(format!("`arbora jobs resume {job}` goes on from its last stored step"))
}
