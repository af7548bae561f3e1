//! How a flight ends: with a report, or with its worker.

use arbora_proto::{Failure, Outcome};

use super::{Effect, Retry, Scheduler, Task, TaskId, WorkerId};

/// A task that fails transiently this often has failed for good.
pub const MAX_FAILURES: u8 = 4;
/// One lost worker is bad luck. After this many a task runs alone, so that the next loss has one suspect.
const LOSSES_BEFORE_ISOLATION: u8 = 2;
const LOSSES_IN_ISOLATION: u8 = 3;

impl Task {
    pub fn is_suspect(&self) -> bool {
        self.lost_workers >= LOSSES_BEFORE_ISOLATION
    }
}

impl Scheduler {
    pub(super) fn take_report(&mut self, worker: WorkerId, task: TaskId, outcome: Outcome) {
        let Some(mut task) = self.pool.release(worker, task, outcome.is_ok()) else { return };
        let verdict = match outcome {
            Err(failure) if failure.is_transient() => {
                task.failures += 1;
                (task.failures >= MAX_FAILURES).then(|| {
                    let message = format!("{failure} (tried {MAX_FAILURES} times)");
                    Err(Failure { hint: failure.hint, ..Failure::failed(message) })
                })
            }
            outcome => Some(outcome),
        };
        let home = self.land(worker, task, verdict.ok_or(Retry::Failure));
        self.dismiss_if_drained(worker);
        self.dispatch(home.into_iter().chain([worker]));
    }

    /// The worker keeps its tasks and gets no more. Its shards are placed anew.
    pub(super) fn drain_worker(&mut self, worker: WorkerId) {
        self.suspects.extend(self.pool.drain(worker));
        self.jobs.values_mut().for_each(|job| job.backlog.remove_worker(worker));
        self.dismiss_if_drained(worker);
        self.dispatch(None);
    }

    pub(super) fn remove_worker(&mut self, worker: WorkerId) {
        let gave_notice = self.pool.is_draining(worker);
        self.suspects.extend(self.pool.drain(worker));
        for job in self.jobs.values_mut() {
            job.backlog.remove_worker(worker);
            job.visited.remove(&worker);
        }
        let mut homes = Vec::new();
        for mut task in self.pool.remove(worker) {
            task.lost_workers += u8::from(!gave_notice);
            let is_guilty = task.lost_workers >= LOSSES_BEFORE_ISOLATION + LOSSES_IN_ISOLATION;
            let verdict = is_guilty.then(|| {
                let lost = task.lost_workers;
                Err(Failure::failed(format!(
                    "{lost} workers died while running one task, the last {LOSSES_IN_ISOLATION} with nothing else to do"
                ))
                .with_hint("it may need more memory than the workers have: see their logs, then `arbora jobs resume`"))
            });
            homes.extend(self.land(worker, task, verdict.ok_or(Retry::LostWorker)));
        }
        self.dispatch(homes);
    }

    fn dismiss_if_drained(&mut self, worker: WorkerId) {
        if self.pool.is_draining(worker) && self.pool.is_idle(worker) {
            self.effects.push(Effect::Dismiss(worker));
        }
    }

    /// Ends a task's flight with its final outcome or, without one, queues it again and returns its home.
    /// That may be another worker, since a shard can move while one of its tasks is in flight.
    fn land(&mut self, worker: WorkerId, task: Task, verdict: Result<Outcome, Retry>) -> Option<WorkerId> {
        let job = self.jobs.get_mut(&task.job)?;
        // Absent if a copy has finished first, or if the task is left over from an earlier run of the job.
        let flight = job.in_flight.get_mut(&task.id)?;
        flight.workers.retain(|&holder| holder != worker);
        if verdict.is_err() && !flight.workers.is_empty() {
            return None;
        }
        let flight = job.in_flight.remove(&task.id)?;
        match verdict {
            Err(cause) => {
                self.effects.push(Effect::NoteRetry { job: task.job, task: task.id, worker, cause });
                if !task.is_suspect() {
                    return job.backlog.push(task);
                }
                self.suspects.push_back(task);
            }
            Ok(outcome) => {
                job.note_finished(self.now - flight.began);
                let copies = flight.workers.into_iter();
                self.effects.extend(copies.map(|worker| Effect::CancelTask { worker, task: task.id }));
                self.effects.push(Effect::Resolve { job: task.job, task: task.id, outcome });
            }
        }
        None
    }
}
