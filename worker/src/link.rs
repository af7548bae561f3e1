//! One stay in a cluster, from joining to losing the connection.

use std::collections::HashMap;
use std::sync::Arc;

use arbora_proto::limits::{LANES, TASKS_PER_SLOT};
use arbora_proto::wire::order::Action;
use arbora_proto::wire::{self, Assignment, Orders, Report, Reports, Rider};
use arbora_proto::{Connection, Failure, JobId};
use futures::{FutureExt, StreamExt, stream};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};
use tonic::Streaming;

use crate::context::JobSite;
use crate::slots::{Ticket, Work};
use crate::{Context, Worker};

pub struct Link<'a> {
    worker: &'a Worker,
    connection: Connection,
    orders: Streaming<Orders>,
    reports: mpsc::Sender<Report>,
    jobs: HashMap<u64, Arc<JobSite>>,
    /// A task's token is also cancelled when it ends, which lets it be swept from here.
    tasks: HashMap<u64, CancellationToken>,
    /// However the link ends, this cancels its tasks and closes the stream of reports.
    lifetime: DropGuard,
}

impl<'a> Link<'a> {
    pub async fn join(worker: &'a Worker, connection: Connection) -> Result<Self, Failure> {
        let lifetime = CancellationToken::new().drop_guard();
        let (reports, outbox) = mpsc::channel(TASKS_PER_SLOT * worker.hello.slots as usize + LANES);
        let batches = wire::batches(outbox).map(|reports| Reports { reports, ..Reports::default() });
        let notice = worker.draining.clone().cancelled_owned();
        let notice = notice.map(|()| Reports { is_draining: true, ..Reports::default() }).into_stream();
        let outgoing = stream::iter([Reports { hello: Some(worker.hello.clone()), ..Reports::default() }])
            .chain(stream::select(notice, batches))
            .take_until(lifetime.token().clone().cancelled_owned());
        let orders = connection.tasks().join(outgoing).await?.into_inner();
        tracing::info!(slots = worker.hello.slots, device = worker.hello.device, "joined the cluster");
        Ok(Self {
            worker,
            connection,
            orders,
            reports,
            jobs: HashMap::new(),
            tasks: HashMap::new(),
            lifetime,
        })
    }

    /// Follows orders until the coordinator ends the stream or is lost, or the device breaks down.
    pub async fn stay(self) -> Result<(), Failure> {
        let slots = &self.worker.slots;
        tokio::select! {
            biased;
            breakdown = slots.breakdown() => Err(breakdown),
            ended = self.follow_orders() => ended,
        }
    }

    async fn follow_orders(mut self) -> Result<(), Failure> {
        while let Some(batch) = self.orders.message().await? {
            for action in batch.orders.into_iter().filter_map(|order| order.action) {
                match action {
                    Action::Run(assignment) => self.accept(assignment)?,
                    Action::CancelTask(task) => self.cancel_task(task),
                    Action::EndJob(job) => self.end_job(job),
                }
            }
        }
        Ok(())
    }

    fn accept(&mut self, assignment: Assignment) -> Result<(), Failure> {
        let first = Rider { task: assignment.task, spec: assignment.spec };
        let (mut specs, mut tickets) = (Vec::new(), Vec::new());
        for Rider { task, spec } in std::iter::once(first).chain(assignment.riders) {
            let report = self.reports.clone().try_reserve_owned().map_err(|_| {
                Failure::transient("the coordinator stopped taking reports, or sent more tasks than fit")
            })?;
            specs.push(spec);
            tickets.push(Ticket { task, report });
        }
        let job = self.jobs.entry(assignment.job).or_insert_with(|| {
            Arc::new(JobSite {
                blobs: self.connection.blobs(JobId(assignment.job)),
                roots: self.worker.roots.clone(),
                cache: self.worker.cache.scope(),
                pieces: self.worker.pieces.scope(),
                cancellation: self.lifetime.token().child_token(),
                runtime: Handle::current(),
            })
        });
        let (threads, cancellation) = (assignment.slots.max(1) as usize, job.cancellation.child_token());
        if self.tasks.len() > 2 * self.reports.max_capacity() {
            self.tasks.retain(|_, task| !task.is_cancelled());
        }
        // Tasks that run together stop only with their job.
        self.tasks.extend((specs.len() == 1).then(|| (assignment.task, cancellation.clone())));
        let context = Context { job: job.clone(), threads, cancellation };
        self.worker.slots.enqueue(Work { job: JobId(assignment.job), specs, tickets, context })
    }

    fn cancel_task(&mut self, task: u64) {
        if let Some(task) = self.tasks.remove(&task) {
            task.cancel();
            self.worker.slots.reclaim();
        }
    }

    fn end_job(&mut self, job: u64) {
        if let Some(site) = self.jobs.remove(&job) {
            site.cancellation.cancel();
            self.worker.slots.reclaim();
            // Freeing gigabytes of shards would hold up other jobs' messages.
            tokio::task::spawn_blocking(move || drop(site));
        }
    }
}
