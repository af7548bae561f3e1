//! Loads a real coordinator, over mutual TLS, with stand-in workers that run in a second process.
//!
//! `load TASKS WORKERS SLOTS MILLISECONDS [stored]` runs one job of tasks that sleep, and prints JSON.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arbora_coordinator::{Coordinator, Job, Planner, StoreLedger, TaskRequest};
use arbora_proto::{Access, Connection, JobId, Outcome, Role, Submission};
use arbora_store::{Digest, Store};
use arbora_worker::{Context, Options, Runner, Worker};
use bytes::Bytes;
use futures::future::{BoxFuture, try_join_all};
use futures::{StreamExt, TryStreamExt, stream};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// As many tasks as a plan keeps under way.
const WINDOW: usize = 1 << 15;
/// About what a map block's spec and result take.
const PAYLOAD_BYTES: usize = 128;
const ACCESS_FOLDER: &str = "LOAD_ACCESS_FOLDER";

#[derive(Clone, Copy)]
struct Load {
    tasks: usize,
    workers: usize,
    slots: usize,
    sleep: Duration,
    is_stored: bool,
}

impl Planner for Load {
    fn plan(&self, _: Bytes, job: Job) -> BoxFuture<'static, Outcome> {
        let load = *self;
        Box::pin(async move {
            let tasks = stream::iter(0..load.tasks).map(|number| load.run_task(&job, number));
            let results: Vec<_> = tasks.buffer_unordered(WINDOW).try_collect().await?;
            Ok(results.len().to_string().into())
        })
    }
}

impl Runner for Load {
    fn device(&self) -> String {
        "stand-in".into()
    }

    fn run(&self, spec: &[u8], _: &Context) -> Outcome {
        std::thread::sleep(self.sleep);
        Ok(Bytes::copy_from_slice(spec))
    }
}

impl Load {
    async fn run_task(self, job: &Job, number: usize) -> Outcome {
        let spec = if self.is_stored { format!("{number:PAYLOAD_BYTES$}").into() } else { Bytes::new() };
        let result =
            job.run(TaskRequest { spec, brief: self.sleep.is_zero(), ..TaskRequest::default() }).await?;
        if self.is_stored {
            job.store(Digest::of(&result), result.clone(), Vec::new()).await?;
        }
        Ok(result)
    }

    async fn work(self, folder: &Path) -> Result<()> {
        let access = Access::read(folder.join(Role::Worker.file_name()), Role::Worker)?;
        let (options, mut stays) = (Options { slots: self.slots, ..Options::default() }, Vec::new());
        for _ in 0..self.workers {
            let (worker, connection) =
                (Worker::start(options.clone(), self)?, Connection::dial(&access).await?);
            stays.push(tokio::spawn(async move { worker.serve(connection).await }));
        }
        // Each ends when the coordinator's process does.
        Ok(try_join_all(stays).await.map(drop)?)
    }

    async fn coordinate(self) -> Result<()> {
        let (folder, listener) = (tempfile::tempdir()?, tokio::net::TcpListener::bind("127.0.0.1:0").await?);
        let address = listener.local_addr()?.to_string();
        Access::issue(std::slice::from_ref(&address), folder.path())?;
        let read = |role: Role| Access::read(folder.path().join(role.file_name()), role);
        let (store, access) = (Store::open(&folder.path().to_string_lossy())?, read(Role::Coordinator)?);
        let ledger = Arc::new(StoreLedger::lock(store.clone(), folder.path()).await?);
        let coordinator = Coordinator::start(store, ledger, Arc::new(self), Arc::default()).await?;
        tokio::spawn(async move { coordinator.serve(listener, &access, address).await });

        let mut workers = Command::new(std::env::current_exe()?);
        let mut workers = workers.args(std::env::args().skip(1)).env(ACCESS_FOLDER, folder.path()).spawn()?;
        let (client, job) = (Connection::dial(&read(Role::Client)?).await?, JobId::random());
        while client.status().await?.workers.len() < self.workers {
            if let Some(status) = workers.try_wait()? {
                return Err(format!("the workers ended with {status}").into());
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }

        let began = Instant::now();
        client.submit(Submission::new(job, "load", Bytes::new())).await?;
        let tasks = String::from_utf8(client.wait(job, |_| {}).await?.into())?;
        println!(r#"{{"tasks": {tasks}, "seconds": {}}}"#, began.elapsed().as_secs_f64());
        Ok(())
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [tasks, workers, slots, milliseconds, stored @ ..] = &arguments[..] else {
        return Err("usage: load TASKS WORKERS SLOTS MILLISECONDS [stored]".into());
    };
    let load = Load {
        tasks: tasks.parse()?,
        workers: workers.parse()?,
        slots: slots.parse()?,
        sleep: Duration::from_millis(milliseconds.parse()?),
        is_stored: !stored.is_empty(),
    };
    match std::env::var_os(ACCESS_FOLDER) {
        Some(folder) => load.work(folder.as_ref()).await,
        None => load.coordinate().await,
    }
}
