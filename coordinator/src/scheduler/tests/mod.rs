mod lanes;
mod rules;
mod simulation;

use arbora_proto::Failure;

use super::*;
use crate::Lane;

impl Scheduler {
    fn check_invariants(&self) {
        self.pool.check_invariants();
        assert!(self.suspects.is_empty() || self.pool.least_loaded().is_none(), "a suspect is overlooked");
        for job in self.jobs.values() {
            job.backlog.check_invariants(&self.pool);
            for (&task, Flight { workers, is_backed_up, .. }) in &job.in_flight {
                assert!((1..=1 + usize::from(*is_backed_up)).contains(&workers.len()));
                assert!(workers.iter().all(|&worker| self.pool.task(worker, task).is_some()));
                assert_eq!(self.pool.in_flight().filter(|copy| copy.id == task).count(), workers.len());
                assert!(workers.iter().all(|worker| job.visited.contains(worker)));
            }
        }
    }
}

/// A scheduler with its invariants checked after every event, and a record of all its effects.
#[derive(Default)]
struct Harness {
    scheduler: Scheduler,
    submitted: u64,
    /// Workers and tasks, in order of dispatch.
    in_flight: VecDeque<(u64, u64)>,
    /// Jobs, tasks and outcomes.
    resolved: Vec<(u64, u64, Outcome)>,
    /// Workers, and the jobs they were told have ended.
    told: Vec<(u64, u64)>,
    /// Workers, and the tasks they were told to give up.
    cancelled: Vec<(u64, u64)>,
    dismissed: Vec<u64>,
    /// The slots of each task, in order of dispatch.
    granted: Vec<u32>,
}

impl Harness {
    fn handle(&mut self, event: Event) {
        for effect in self.scheduler.handle(event) {
            match effect {
                Effect::Run { worker, task, slots, riders, .. } => {
                    self.in_flight.push_back((worker.0, task.0));
                    self.in_flight.extend(riders.iter().map(|(rider, _)| (worker.0, rider.0)));
                    self.granted.push(slots);
                }
                Effect::CancelTask { worker, task } => self.cancelled.push((worker.0, task.0)),
                Effect::Dismiss(worker) => self.dismissed.push(worker.0),
                Effect::Resolve { job, task, outcome } => self.resolved.push((job.0, task.0, outcome)),
                Effect::NoteRetry { .. } => {}
                Effect::EndJob { worker, job } => self.told.push((worker.0, job.0)),
            }
        }
        self.scheduler.check_invariants();
    }

    fn join(&mut self, worker: u64, slots: u32) {
        self.handle(Event::WorkerJoined {
            worker: WorkerId(worker),
            slots,
            device: String::new(),
            lane_bytes: 0,
        });
    }

    fn join_gpu(&mut self, worker: u64, lane_bytes: u64) {
        self.join_gpu_with_slots(worker, 1, lane_bytes);
    }

    fn join_gpu_with_slots(&mut self, worker: u64, slots: u32, lane_bytes: u64) {
        self.handle(Event::WorkerJoined {
            worker: WorkerId(worker),
            slots,
            device: String::new(),
            lane_bytes,
        });
    }

    fn lose(&mut self, worker: u64) {
        self.in_flight.retain(|&(holder, _)| holder != worker);
        self.handle(Event::WorkerLost(WorkerId(worker)));
    }

    fn wait(&mut self, seconds: u64) {
        self.handle(Event::TimePassed(Duration::from_secs(seconds)));
    }

    fn submit(&mut self, job: u64, shard: Option<u64>, brief: bool) {
        self.submit_together(job, 1, TaskRequest { shard, brief, ..TaskRequest::default() });
    }

    /// Starts the job if need be. Tasks are numbered from 0.
    fn submit_together(&mut self, job: u64, count: usize, request: TaskRequest) {
        let tasks = (self.submitted..).take(count).map(|task| (TaskId(task), request.clone())).collect();
        self.handle(Event::JobStarted(JobId(job)));
        self.handle(Event::TasksSubmitted { job: JobId(job), tasks });
        self.submitted += count as u64;
    }

    fn report(&mut self, worker: u64, task: u64, outcome: Outcome) {
        self.in_flight.retain(|&flight| flight != (worker, task));
        self.handle(Event::TaskReported { worker: WorkerId(worker), task: TaskId(task), outcome });
    }

    /// Completes the oldest task in flight, and returns its worker and its number.
    fn complete_one(&mut self) -> Option<(u64, u64)> {
        let (worker, task) = *self.in_flight.front()?;
        self.report(worker, task, Ok(Bytes::new()));
        Some((worker, task))
    }

    fn complete_all(&mut self) -> Vec<(u64, u64)> {
        std::iter::from_fn(|| self.complete_one()).collect()
    }
}
