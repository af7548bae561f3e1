//! A task that takes far longer than its peers did gets a copy on an idle slot. The first to finish counts.

use std::time::Duration;

use super::{Effect, JobState, Retry, Scheduler};

const SLOWDOWN: u32 = 3;
/// Below this, a copy would save less than it may cost to fetch its data.
const SHORTEST_STRAGGLE: Duration = Duration::from_secs(3);

/// The job's tasks that have finished since it last had none waiting or running. A plan goes from one kind of
/// task to the next at such moments.
#[derive(Default)]
pub struct Pace {
    tasks: u32,
    time: Duration,
}

impl Pace {
    fn patience(&self) -> Option<Duration> {
        Some(SHORTEST_STRAGGLE.max(self.time.checked_div(self.tasks)? * SLOWDOWN))
    }
}

impl JobState {
    pub fn note_finished(&mut self, time: Duration) {
        self.pace = if self.in_flight.is_empty() && self.backlog.is_empty() {
            Pace::default()
        } else {
            Pace { tasks: self.pace.tasks.saturating_add(1), time: self.pace.time + time }
        };
    }
}

impl Scheduler {
    pub(super) fn back_up_stragglers(&mut self) {
        let mut stragglers = Vec::new();
        for job in self.jobs.values() {
            let Some(patience) = job.pace.patience() else { continue };
            let late =
                job.in_flight.iter().filter(|(_, it)| !it.is_backed_up && self.now - it.began > patience);
            stragglers.extend(late.filter_map(|(&task, flight)| Some((task, *flight.workers.first()?))));
        }
        for (task, holder) in stragglers {
            if let Some(worker) = self.pool.free_worker_besides(holder)
                && let Some(task) = self.pool.task(holder, task).filter(|task| !task.is_suspect())
            {
                let (job, cause) = (task.job, Retry::Straggler);
                self.effects.push(Effect::NoteRetry { job, task: task.id, worker: holder, cause });
                self.send(worker, task.clone());
            }
        }
    }
}
