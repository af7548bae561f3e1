//! A cluster whose plan and tasks are closures.

use std::sync::Arc;
use std::time::Duration;

use arbora_coordinator::{Coordinator, Job, Planner, StoreLedger, TaskRequest};
use arbora_proto::{Access, Connection, JobId, Outcome, Role, Status, Submission};
use arbora_store::Store;
use arbora_worker::{Context, Options, Runner, Worker};
use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

struct Toy<F>(F);

impl<F, Plan> Planner for Toy<F>
where
    F: Fn(Bytes, Job) -> Plan + Send + Sync + 'static,
    Plan: Future<Output = Outcome> + Send + 'static,
{
    fn plan(&self, spec: Bytes, job: Job) -> BoxFuture<'static, Outcome> {
        self.0(spec, job).boxed()
    }
}

impl<F: Fn(&[u8], &Context) -> Outcome + Send + Sync + 'static> Runner for Toy<F> {
    fn device(&self) -> String {
        "toy".into()
    }

    fn run(&self, spec: &[u8], context: &Context) -> Outcome {
        self.0(spec, context)
    }
}

pub fn worker(slots: usize, run: impl Fn(&[u8], &Context) -> Outcome + Send + Sync + 'static) -> Worker {
    Worker::start(Options { slots, ..Options::default() }, Toy(run)).unwrap()
}

pub fn echo(spec: &[u8], _: &Context) -> Outcome {
    Ok(Bytes::copy_from_slice(spec))
}

pub fn until_cancelled(_: &[u8], context: &Context) -> Outcome {
    while !context.is_cancelled() {
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok("half done".into())
}

/// The plan that hands its spec to a single task.
pub async fn one_task(spec: Bytes, job: Job) -> Outcome {
    job.run(TaskRequest { spec, ..TaskRequest::default() }).await
}

#[derive(Clone, Copy)]
pub enum Link {
    InProcess,
    Tls,
}

pub const LINKS: [Link; 2] = [Link::InProcess, Link::Tls];

pub struct Cluster {
    pub folder: TempDir,
    coordinator: Coordinator,
    link: Link,
}

impl Cluster {
    pub async fn start<Plan>(link: Link, plan: impl Fn(Bytes, Job) -> Plan + Send + Sync + 'static) -> Self
    where
        Plan: Future<Output = Outcome> + Send + 'static,
    {
        Self::start_on(Store::in_memory(), link, plan).await
    }

    pub async fn start_on<Plan>(
        store: Store,
        link: Link,
        plan: impl Fn(Bytes, Job) -> Plan + Send + Sync + 'static,
    ) -> Self
    where
        Plan: Future<Output = Outcome> + Send + 'static,
    {
        let ledger = Arc::new(StoreLedger::private(store.clone()));
        let coordinator =
            Coordinator::start(store, ledger, Arc::new(Toy(plan)), Arc::default()).await.unwrap();
        let cluster = Self { folder: tempfile::tempdir().unwrap(), coordinator: coordinator.clone(), link };
        let (listener, address) = listen().await;
        Access::issue(std::slice::from_ref(&address), cluster.folder.path()).unwrap();
        let access = cluster.access(Role::Coordinator);
        tokio::spawn(async move { coordinator.serve(listener, &access, address).await });
        cluster
    }

    pub fn access(&self, role: Role) -> Access {
        Access::read(self.folder.path().join(role.file_name()), role).unwrap()
    }

    pub async fn connect(&self, role: Role) -> Connection {
        match self.link {
            Link::InProcess => self.coordinator.connect_in_process(role).await.unwrap(),
            Link::Tls => Connection::dial(&self.access(role)).await.unwrap(),
        }
    }

    /// Aborting the task makes the worker leave.
    pub async fn add(&self, worker: Worker) -> JoinHandle<()> {
        let connection = self.connect(Role::Worker).await;
        tokio::spawn(async move { worker.serve(connection).await.unwrap() })
    }

    pub async fn run(&self, spec: impl Into<Bytes>) -> Outcome {
        let (client, job) = (self.connect(Role::Client).await, JobId::random());
        client.submit(Submission::new(job, "toy", spec.into())).await?;
        client.wait(job, |_| {}).await
    }

    pub async fn status_when(&self, holds: impl Fn(&Status) -> bool) -> Status {
        let client = self.connect(Role::Client).await;
        loop {
            match client.status().await.unwrap() {
                status if holds(&status) => return status,
                _ => tokio::time::sleep(Duration::from_millis(5)).await,
            }
        }
    }
}

pub async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}
