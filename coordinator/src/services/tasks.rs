use std::sync::Arc;

use arbora_proto::wire::tasks_server::Tasks;
use arbora_proto::wire::{self, Hello, Order, Orders, Reports};
use arbora_proto::{Failure, limits};
use futures::StreamExt;
use tokio::sync::mpsc;
use tonic::{Request, Response, Streaming};

use super::{Replies, Reply};
use crate::coordinator::Shared;
use crate::dispatcher::Dispatcher;
use crate::scheduler::WorkerId;

pub struct Service(pub Arc<Shared>);

#[tonic::async_trait]
impl Tasks for Service {
    type JoinStream = Replies<Orders>;

    async fn join(&self, request: Request<Streaming<Reports>>) -> Reply<Self::JoinStream> {
        let mut reports = request.into_inner();
        let hello = self.checked(reports.message().await?.and_then(|first| first.hello))?;
        let ((outbox, orders), term) = (Dispatcher::outbox(&hello), &self.0.term);
        tokio::spawn(term.clone().run_until_cancelled_owned(attend(self.0.clone(), hello, outbox, reports)));
        let orders = wire::batches(orders).map(|orders| Ok(Orders { orders }));
        Ok(Response::new(orders.take_until(term.clone().cancelled_owned()).boxed()))
    }
}

impl Service {
    fn checked(&self, hello: Option<Hello>) -> Result<Hello, Failure> {
        let hello = hello.ok_or_else(|| Failure::input("a worker must begin by saying what it is"))?;
        wire::check_version(&hello.version).inspect_err(|_| {
            let version = format!("{:.64}", hello.version);
            tracing::warn!(version, "refused a worker of another version");
            self.0.refused_version.send_replace(Some(version));
        })?;
        limits::check_slots(hello.slots as usize)?;
        limits::check_size("the device's name", hello.device.len(), limits::NAME_BYTES)?;
        Ok(hello)
    }
}

/// One worker's membership.
async fn attend(shared: Arc<Shared>, hello: Hello, outbox: mpsc::Sender<Order>, reports: Streaming<Reports>) {
    let description = format!("{} slots on {}", hello.slots, hello.device);
    let worker = shared.dispatcher.join(hello, outbox).await;
    tracing::info!(worker = worker.0, description, "a worker joined");
    // The published list is for operators. Scheduling neither waits for it nor minds if it fails.
    let publish = |description| shared.ledger.set_member(worker.0, description);
    _ = tokio::join!(publish(Some(description)), take_reports(&shared.dispatcher, worker, reports));
    publish(None).await.ok();
}

/// Leaving, crashing and missing a ping all end the stream of reports.
async fn take_reports(dispatcher: &Dispatcher, worker: WorkerId, mut reports: Streaming<Reports>) {
    loop {
        match reports.message().await {
            Ok(Some(batch)) => dispatcher.report(worker, batch).await,
            Ok(None) => break tracing::info!(worker = worker.0, "a worker left"),
            Err(status) => {
                break tracing::info!(worker = worker.0, cause = status.message(), "lost a worker");
            }
        }
    }
    dispatcher.leave(worker).await;
}
