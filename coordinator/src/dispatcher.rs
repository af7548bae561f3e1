//! The actor around the scheduler: it turns messages into events and carries out the effects.
//! It awaits nothing but its mailbox, so no peer can hold it up.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use arbora_proto::limits::{LANES, RUNNING_JOBS, TASKS_PER_SLOT};
use arbora_proto::wire::order::Action;
use arbora_proto::wire::{Assignment, Hello, Order, Report, Reports, Rider};
use arbora_proto::{Failure, JobId, Outcome, Status};
use tokio::sync::{mpsc, oneshot};
use tokio::time::MissedTickBehavior;

use crate::Vitals;
use crate::job::Call;
use crate::scheduler::{Effect, Event, Scheduler, TaskId, WorkerId};

const MAILBOX_MESSAGES: usize = 256;
const TICK: Duration = Duration::from_millis(250);

enum Message {
    Join(WorkerId, Hello, mpsc::Sender<Order>),
    Report(WorkerId, Reports),
    Leave(WorkerId),
    StartJob(JobId),
    Submit(JobId, Vec<Call>),
    EndJob(JobId),
    Describe(oneshot::Sender<Status>),
}

/// The actor's handle. The actor stops when this is dropped.
pub struct Dispatcher {
    mailbox: mpsc::Sender<Message>,
    next_worker: AtomicU64,
    has_workers: Arc<AtomicBool>,
}

impl Dispatcher {
    pub fn start(vitals: Arc<Vitals>) -> Self {
        let (mailbox, messages) = mpsc::channel(MAILBOX_MESSAGES);
        let actor = Actor { vitals, ..Actor::default() };
        let has_workers = actor.has_workers.clone();
        tokio::spawn(actor.run(messages));
        Self { mailbox, next_worker: AtomicU64::new(1), has_workers }
    }

    /// A queue of orders that a worker cannot fill by being slow. Until it reports, it is sent only
    /// the tasks that fit its slots, their cancellations, and the ends of the jobs it has worked for.
    pub fn outbox(hello: &Hello) -> (mpsc::Sender<Order>, mpsc::Receiver<Order>) {
        mpsc::channel(2 * (TASKS_PER_SLOT * hello.slots as usize + LANES + RUNNING_JOBS))
    }

    pub async fn join(&self, hello: Hello, outbox: mpsc::Sender<Order>) -> WorkerId {
        let worker = WorkerId(self.next_worker.fetch_add(1, Relaxed));
        self.send(Message::Join(worker, hello, outbox)).await;
        worker
    }

    pub async fn report(&self, worker: WorkerId, reports: Reports) {
        self.send(Message::Report(worker, reports)).await;
    }

    pub async fn leave(&self, worker: WorkerId) {
        self.send(Message::Leave(worker)).await;
    }

    pub async fn start_job(&self, job: JobId) {
        self.send(Message::StartJob(job)).await;
    }

    pub async fn submit(&self, job: JobId, calls: Vec<Call>) {
        self.send(Message::Submit(job, calls)).await;
    }

    pub async fn end_job(&self, job: JobId) {
        self.send(Message::EndJob(job)).await;
    }

    /// The part of the status that concerns workers and tasks.
    pub async fn describe(&self) -> Result<Status, Failure> {
        let (reply, status) = oneshot::channel();
        self.send(Message::Describe(reply)).await;
        status.await.map_err(|_| Failure::transient("the coordinator's scheduler has stopped"))
    }

    /// Whether any worker takes tasks.
    pub fn has_workers(&self) -> bool {
        self.has_workers.load(Relaxed)
    }

    async fn send(&self, message: Message) {
        // If the runtime has stopped the actor, dropping the message tells whoever awaits a reply.
        self.mailbox.send(message).await.ok();
    }
}

#[derive(Default)]
struct Actor {
    scheduler: Scheduler,
    outboxes: HashMap<WorkerId, mpsc::Sender<Order>>,
    replies: HashMap<JobId, HashMap<TaskId, oneshot::Sender<Outcome>>>,
    tasks_submitted: u64,
    vitals: Arc<Vitals>,
    has_workers: Arc<AtomicBool>,
}

impl Actor {
    async fn run(mut self, mut messages: mpsc::Receiver<Message>) {
        let mut clock = tokio::time::interval(TICK);
        // Time that the coordinator spent frozen makes no task a straggler.
        clock.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                message = messages.recv() => match message {
                    Some(message) => self.receive(message),
                    None => break,
                },
                _ = clock.tick() => self.apply(Event::TimePassed(TICK)),
            }
            self.has_workers.store(self.scheduler.has_workers(), Relaxed);
        }
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Join(worker, Hello { slots, device, lane_bytes, .. }, outbox) => {
                self.outboxes.insert(worker, outbox);
                self.apply(Event::WorkerJoined { worker, slots, device, lane_bytes });
            }
            Message::Report(worker, Reports { reports, is_draining, .. }) => {
                if is_draining {
                    self.apply(Event::WorkerDraining(worker));
                }
                for Report { task, outcome, seconds } in reports {
                    let missing = || Err(Failure::transient("a worker's report held no outcome"));
                    let outcome = outcome.map_or_else(missing, Outcome::from);
                    if outcome.is_ok() && seconds.is_finite() {
                        self.vitals.task_seconds.observe(seconds.max(0.0));
                    }
                    self.apply(Event::TaskReported { worker, task: TaskId(task), outcome });
                }
            }
            Message::Leave(worker) => {
                self.outboxes.remove(&worker);
                self.apply(Event::WorkerLost(worker));
            }
            Message::StartJob(job) => self.apply(Event::JobStarted(job)),
            Message::Submit(job, calls) => {
                let mut tasks = Vec::with_capacity(calls.len());
                for (request, reply) in calls {
                    self.tasks_submitted += 1;
                    let task = TaskId(self.tasks_submitted);
                    self.replies.entry(job).or_default().insert(task, reply);
                    tasks.push((task, request));
                }
                self.apply(Event::TasksSubmitted { job, tasks });
            }
            Message::EndJob(job) => {
                self.replies.remove(&job);
                self.apply(Event::JobEnded(job));
            }
            Message::Describe(reply) => drop(reply.send(self.scheduler.describe())),
        }
    }

    fn apply(&mut self, event: Event) {
        let mut events = vec![event];
        while let Some(event) = events.pop() {
            for effect in self.scheduler.handle(event) {
                events.extend(self.carry_out(effect));
            }
        }
    }

    /// Returns the event that the effect caused, if any.
    fn carry_out(&mut self, effect: Effect) -> Option<Event> {
        match effect {
            Effect::Run { worker, job, task, spec, slots, riders } => {
                tracing::debug!(%job, task = task.0, worker = worker.0, "sent a task");
                let riders = riders.into_iter().map(|(task, spec)| Rider { task: task.0, spec }).collect();
                self.order(worker, Action::Run(Assignment { job: job.0, task: task.0, spec, slots, riders }))
            }
            Effect::CancelTask { worker, task } => self.order(worker, Action::CancelTask(task.0)),
            Effect::Dismiss(worker) => self.outboxes.remove(&worker).map(|_| Event::WorkerLost(worker)),
            Effect::EndJob { worker, job } => self.order(worker, Action::EndJob(job.0)),
            Effect::NoteRetry { job, task, worker, cause } => {
                tracing::info!(%job, task = task.0, worker = worker.0, cause = cause.name(), "a task runs again");
                self.vitals.retries(cause).inc();
                None
            }
            Effect::Resolve { job, task, outcome } => {
                // The plan may have stopped waiting for this task.
                self.replies.get_mut(&job)?.remove(&task)?.send(outcome).ok();
                None
            }
        }
    }

    /// A worker that cannot take an order is lost.
    fn order(&mut self, worker: WorkerId, action: Action) -> Option<Event> {
        let error = self.outboxes.get(&worker)?.try_send(Order { action: Some(action) }).err()?;
        tracing::debug!(worker = worker.0, %error, "a worker takes no more orders");
        self.outboxes.remove(&worker);
        Some(Event::WorkerLost(worker))
    }
}
