//! Decides which task runs where: an event in, effects out, with no I/O and no clock of its own.
//!
//! An event costs a look at each running job, and a logarithm of the number of tasks and of workers.

mod backlog;
mod dispatch;
mod homes;
mod landing;
mod lanes;
mod pool;
mod stragglers;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use arbora_proto::{JobId, Outcome, Status};
use bytes::Bytes;

use self::backlog::Backlog;
use self::pool::Pool;
use self::stragglers::Pace;
use crate::TaskRequest;

/// Never reused: a worker that returns is a new worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkerId(pub u64);

/// Unique across jobs. Within a job, lower ids are dispatched first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId(pub u64);

#[derive(Clone, Debug)]
pub enum Event {
    WorkerJoined { worker: WorkerId, slots: u32, device: String, lane_bytes: u64 },
    WorkerDraining(WorkerId),
    WorkerLost(WorkerId),
    JobStarted(JobId),
    JobEnded(JobId),
    TasksSubmitted { job: JobId, tasks: Vec<(TaskId, TaskRequest)> },
    TaskReported { worker: WorkerId, task: TaskId, outcome: Outcome },
    TimePassed(Duration),
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    /// Send the task to the worker, with those that run on its slot.
    Run { worker: WorkerId, job: JobId, task: TaskId, spec: Bytes, slots: u32, riders: Vec<(TaskId, Bytes)> },
    /// Tell the worker that another has finished the task.
    CancelTask { worker: WorkerId, task: TaskId },
    /// Tell the worker to cancel the job's tasks and free its shards.
    EndJob { worker: WorkerId, job: JobId },
    /// Let a draining worker go.
    Dismiss(WorkerId),
    /// Give the plan the task's one final outcome.
    Resolve { job: JobId, task: TaskId, outcome: Outcome },
    /// Tell operators that the task runs again, because of how it went on this worker.
    NoteRetry { job: JobId, task: TaskId, worker: WorkerId, cause: Retry },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Retry {
    Failure,
    LostWorker,
    Straggler,
}

impl Retry {
    pub const ALL: [Self; 3] = [Self::Failure, Self::LostWorker, Self::Straggler];

    pub fn name(self) -> &'static str {
        match self {
            Self::Failure => "failure",
            Self::LostWorker => "lost_worker",
            Self::Straggler => "straggler",
        }
    }
}

/// Owned by its job's backlog while it waits, and by the pool while it is in flight.
#[derive(Clone)]
struct Task {
    id: TaskId,
    job: JobId,
    request: TaskRequest,
    /// The slots that it holds beyond the first, while in flight.
    extra_slots: usize,
    failures: u8,
    lost_workers: u8,
}

/// A task that has been sent and has no outcome yet.
struct Flight {
    began: Duration,
    /// Two, while a backup copy runs.
    workers: Vec<WorkerId>,
    is_backed_up: bool,
}

#[derive(Default)]
struct JobState {
    backlog: Backlog,
    in_flight: BTreeMap<TaskId, Flight>,
    pace: Pace,
    /// The workers that may hold something of this job.
    visited: BTreeSet<WorkerId>,
    /// When it was last served, counted in dispatched tasks.
    last_turn: u64,
}

#[derive(Default)]
pub struct Scheduler {
    pool: Pool,
    jobs: BTreeMap<JobId, JobState>,
    /// Tasks that must run alone, until a worker can be set aside for each.
    suspects: VecDeque<Task>,
    turns: u64,
    now: Duration,
    effects: Vec<Effect>,
}

impl Scheduler {
    /// Any event is safe at any time: one that is stale, repeated or about a stranger does nothing.
    pub fn handle(&mut self, event: Event) -> Vec<Effect> {
        match event {
            Event::WorkerJoined { worker, slots, device, lane_bytes } => {
                self.add_worker(worker, slots, device, lane_bytes)
            }
            Event::WorkerDraining(worker) => self.drain_worker(worker),
            Event::WorkerLost(worker) => self.remove_worker(worker),
            Event::JobStarted(job) => self.start_job(job),
            Event::JobEnded(job) => self.end_job(job),
            Event::TasksSubmitted { job, tasks } => self.add_tasks(job, tasks),
            Event::TaskReported { worker, task, outcome } => self.take_report(worker, task, outcome),
            Event::TimePassed(time) => {
                self.now += time;
                self.overtake();
                self.back_up_stragglers();
            }
        }
        self.fill_lanes();
        self.widen();
        std::mem::take(&mut self.effects)
    }

    /// The part of the status that concerns workers and tasks.
    pub fn describe(&self) -> Status {
        let backlogs: usize = self.jobs.values().map(|job| job.backlog.len()).sum();
        Status {
            workers: self.pool.describe(),
            queued_tasks: (backlogs + self.suspects.len() + self.pool.reservations()) as u64,
            running_tasks: self.pool.in_flight().count() as u64,
            ..Status::default()
        }
    }

    /// Whether any worker takes tasks.
    pub fn has_workers(&self) -> bool {
        self.pool.slots().next().is_some()
    }

    fn add_worker(&mut self, worker: WorkerId, slots: u32, device: String, lane_bytes: u64) {
        if self.pool.add(worker, slots, device, lane_bytes) {
            self.jobs.values_mut().for_each(|job| job.backlog.add_worker(worker, slots));
            self.dispatch(Some(worker));
        }
    }

    fn start_job(&mut self, job: JobId) {
        self.jobs.entry(job).or_insert_with(|| {
            let mut job = JobState::default();
            self.pool.slots().for_each(|(worker, slots)| job.backlog.add_worker(worker, slots));
            job
        });
    }

    /// The job's tasks in flight keep their slots until they are reported, since they do still run.
    fn end_job(&mut self, job: JobId) {
        let visited = self.jobs.remove(&job).into_iter().flat_map(|ended| ended.visited);
        self.effects.extend(visited.map(|worker| Effect::EndJob { worker, job }));
        self.suspects.retain(|task| task.job != job);
        let freed = self.pool.cancel_reservations(job);
        self.dispatch(freed);
    }

    fn add_tasks(&mut self, job: JobId, tasks: Vec<(TaskId, TaskRequest)>) {
        let Some(state) = self.jobs.get_mut(&job) else { return };
        let new = |(id, request)| Task { id, job, request, extra_slots: 0, failures: 0, lost_workers: 0 };
        let homes: BTreeSet<_> = tasks.into_iter().filter_map(|task| state.backlog.push(new(task))).collect();
        self.dispatch(homes);
    }
}

/// `count / slots` in fixed point, exact enough to order all ratios of allowed slot counts.
fn per_slot(count: usize, slots: u32) -> u64 {
    ((count as u64) << 32) / u64::from(slots)
}
