//! A GPU trains hundreds of small networks in little more time than one, so it is sent like tasks together.
//!
//! Every free core and every GPU first gets one task, and the GPUs then divide the rest. Lanes that are still free take
//! copies of what runs alone elsewhere, so that no job waits on a slow slot. The first to finish counts.

use std::collections::VecDeque;

use super::{Effect, JobState, Scheduler, Task, WorkerId};
use crate::Lane;

impl Scheduler {
    /// Adds riders, one each in turn, to the tasks that are about to be sent.
    pub(super) fn fill_lanes(&mut self) {
        let mut turns: VecDeque<_> = (0..self.effects.len()).collect();
        while let Some(at) = turns.pop_front() {
            turns.extend(self.add_rider(at).map(|()| at));
        }
    }

    fn add_rider(&mut self, effect: usize) -> Option<()> {
        let &Effect::Run { worker, job, task, ref riders, .. } = &self.effects[effect] else { return None };
        let lane = self.pool.task(worker, task).filter(|task| !task.is_suspect())?.request.lane?;
        if 1 + riders.len() >= self.pool.lanes(worker, lane) {
            return None;
        }
        let waiting = self.jobs.get_mut(&job)?.backlog.pop_alike(lane);
        let rider = waiting.or_else(|| self.running_alone(self.jobs.get(&job)?, |other| other == lane))?;
        if let Effect::Run { riders, .. } = &mut self.effects[effect] {
            riders.push((rider.id, rider.request.spec.clone()));
        }
        self.take_off(worker, rider)
    }

    /// Sets each idle GPU to work on copies of what runs alone elsewhere.
    pub(super) fn overtake(&mut self) {
        for worker in self.pool.idle_gpus() {
            let fits = |lane| self.pool.lanes(worker, lane) > 1;
            if let Some(task) = self.jobs.values().find_map(|job| self.running_alone(job, fits)) {
                self.send(worker, task);
                self.fill_lanes();
            }
        }
    }

    /// A copy of a task that has none yet, and whose worker has no lanes for it.
    fn running_alone(&self, job: &JobState, is_wanted: impl Fn(Lane) -> bool) -> Option<Task> {
        job.in_flight.iter().filter(|(_, flight)| !flight.is_backed_up).find_map(|(&task, flight)| {
            let holder: WorkerId = *flight.workers.first()?;
            let task = self.pool.task(holder, task).filter(|task| !task.is_suspect())?;
            let is_alone = |lane| is_wanted(lane) && self.pool.lanes(holder, lane) == 1;
            task.request.lane.is_some_and(is_alone).then(|| task.clone())
        })
    }
}
