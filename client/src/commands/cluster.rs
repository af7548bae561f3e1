//! The commands that set up, run and watch a cluster.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arbora_proto::{Access, Connection, Failure, Role};
use arbora_store::{Roots, Store};
use arbora_tasks::Result;
use arbora_worker::Worker;
use clap::Args;
use futures::future::try_join_all;
use serde_json::json;
use tokio::signal;

use crate::machine::Machine;
use crate::monitor::{Monitor, Subject};
use crate::output::{Output, facts, table};
use crate::session::ClusterOptions;

#[derive(Args)]
pub struct IssueAccess {
    /// Where workers and clients reach the coordinator
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',', required = true)]
    address: Vec<String>,
    /// The folder for coordinator.toml, worker.toml and client.toml
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl IssueAccess {
    pub fn run(self) -> Result<Output> {
        Access::issue(&self.address, &self.out)?;
        let files = Role::ALL.map(|role| self.out.join(role.file_name()).display().to_string());
        Ok(Output { text: files.join("\n"), json: json!({"files": files}) })
    }
}

#[derive(Args)]
pub struct RunWorker {
    #[command(flatten)]
    cluster: ClusterOptions,
    #[command(flatten)]
    machine: Machine,
    /// Let jobs read by URL under this folder or URL [default: nowhere]
    #[arg(long, value_name = "FOLDER|URL")]
    allow: Vec<String>,
    /// The coordinators' store, to read and write blobs there directly [default: through the leader]
    #[arg(long, value_name = "DIR|URL")]
    store: Option<String>,
    /// How long running tasks may go on after SIGTERM or Ctrl-C
    #[arg(long, value_name = "N", default_value_t = 25)]
    drain_seconds: u64,
    #[command(flatten)]
    monitor: Monitor,
}

impl RunWorker {
    pub async fn run(self) -> Result<Output> {
        self.monitor.start_logging();
        let access = self.cluster.read(Role::Worker)?;
        let store = self.store.as_deref().map(Store::open).transpose().map_err(Failure::from)?;
        let roots = Roots::new(&self.allow).map_err(Failure::from)?;
        let workers = Arc::<[_]>::from(self.machine.start_workers(&self.machine.open_devices()?, roots)?);
        self.monitor.watch(Subject::Workers(workers.clone())).await?;
        let drain = async {
            termination().await;
            tracing::info!("draining; a second signal stops at once");
            workers.iter().for_each(Worker::drain);
            tokio::time::timeout(Duration::from_secs(self.drain_seconds), termination()).await.ok();
            // Long enough for the notice to go out, so that the loss does not count against the tasks.
            tokio::time::sleep(Duration::from_millis(100)).await;
        };
        let serve = try_join_all(workers.iter().map(|worker| worker.serve_cluster(&access, store.clone())));
        tokio::select! {
            served = serve => drop(served?),
            () = drain => {}
        }
        Ok(stopped())
    }
}

/// Waits for Ctrl-C, or for the system's request to stop: SIGTERM, or Ctrl-Break on Windows.
pub async fn termination() {
    #[cfg(unix)]
    let request = signal::unix::signal(signal::unix::SignalKind::terminate());
    #[cfg(windows)]
    let request = signal::windows::ctrl_break();
    tokio::select! {
        Some(()) = async { request.ok()?.recv().await } => {}
        Ok(()) = signal::ctrl_c() => {}
        else => std::future::pending().await,
    }
}

pub fn stopped() -> Output {
    Output { text: "stopped".to_owned(), json: json!({"stopped": true}) }
}

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    cluster: ClusterOptions,
}

impl Status {
    pub async fn run(self) -> Result<Output> {
        let status = Connection::dial(&self.cluster.read(Role::Client)?).await?.status().await?;
        let mut parts = vec![facts([
            ("leader", status.leader.clone()),
            ("workers", status.workers.len().to_string()),
            ("tasks", format!("{} running, {} queued", status.running_tasks, status.queued_tasks)),
        ])];
        if !status.workers.is_empty() {
            let rows = status.workers.iter().map(|worker| {
                vec![
                    format!("{}{}", worker.id, if worker.is_draining { " (draining)" } else { "" }),
                    worker.slots.to_string(),
                    worker.device.clone(),
                    worker.tasks_done.to_string(),
                ]
            });
            parts.push(table(&["worker", "slots", "device", "tasks done"], rows));
        }
        if !status.jobs.is_empty() {
            let rows = status.jobs.iter().map(|job| {
                vec![
                    job.id.clone(),
                    job.title.clone(),
                    job.stage.clone(),
                    format!("{} of {}", job.done, job.total),
                ]
            });
            parts.push(table(&["job", "title", "stage", "done"], rows));
        }
        Ok(Output { text: parts.join("\n\n"), json: json!(status) })
    }
}
