//! The policy: which waiting task goes to which worker.

use super::{Effect, Flight, Scheduler, Task, WorkerId};

impl Scheduler {
    /// Sends all that can be sent. Only the `changed` workers have gained room or tasks of their own.
    ///
    /// Queueing behind running tasks comes last, so that nothing queues while it could be running.
    pub(super) fn dispatch(&mut self, changed: impl IntoIterator<Item = WorkerId>) {
        let mut changed = Vec::from_iter(changed);
        self.isolate_suspects(&mut changed);
        // One at a time, so that a few tasks spread over many workers.
        while let Some(worker) = self.pool.least_loaded()
            && self.pool.has_free_slot(worker)
            && self.offer(worker)
        {
            changed.push(worker);
        }
        for &worker in &changed {
            self.fill_free_slots(worker);
        }
        while let Some(taker) = self.move_a_shard() {
            self.fill_free_slots(taker);
        }
        while let Some(worker) = self.pool.least_loaded()
            && self.offer(worker)
        {}
        for worker in changed {
            while self.offer(worker) {}
        }
    }

    /// Deals out the slots that are still free among the tasks about to be sent that can use them.
    pub(super) fn widen(&mut self) {
        let mut has_dealt = true;
        while std::mem::take(&mut has_dealt) {
            for effect in &mut self.effects {
                if let Effect::Run { worker, task, slots, .. } = effect
                    && self.pool.widen(*worker, *task)
                {
                    *slots += 1;
                    has_dealt = true;
                }
            }
        }
    }

    fn fill_free_slots(&mut self, worker: WorkerId) {
        while self.pool.has_free_slot(worker) && self.offer(worker) {}
    }

    /// Lets an idle worker take over a waiting shard, if that evens out some job. Returns the worker.
    fn move_a_shard(&mut self) -> Option<WorkerId> {
        let is_idle = |worker| self.pool.has_free_slot(worker);
        self.pool.least_loaded().filter(|&worker| is_idle(worker))?;
        self.jobs.values_mut().find_map(|job| job.backlog.even_out(is_idle))
    }

    /// Sends `worker` the next task of the job with the fewest in flight, and says whether it did.
    ///
    /// If that task must wait for a free slot, no other is sent in its place: a stream of brief tasks
    /// would keep the slots from ever becoming free.
    fn offer(&mut self, worker: WorkerId) -> bool {
        let neediest = (self.jobs.values_mut())
            .filter(|job| job.backlog.peek(worker).is_some())
            .min_by_key(|job| (job.in_flight.len(), job.last_turn));
        let Some(job) = neediest else { return false };
        let fits = self.pool.has_free_slot(worker)
            || (self.pool.can_queue(worker) && job.backlog.next_may_queue(worker));
        let Some(task) = fits.then(|| job.backlog.pop(worker)).flatten() else { return false };
        self.send(worker, task);
        true
    }

    /// Sets a worker aside for each suspect, and sends those whose worker has become idle.
    fn isolate_suspects(&mut self, changed: &mut Vec<WorkerId>) {
        while let Some(worker) = self.pool.least_loaded()
            && let Some(suspect) = self.suspects.pop_front()
        {
            self.pool.reserve(worker, suspect);
            changed.push(worker);
        }
        for &worker in &*changed {
            if let Some(suspect) = self.pool.take_reservation(worker) {
                self.send(worker, suspect);
            }
        }
    }

    pub(super) fn send(&mut self, worker: WorkerId, task: Task) {
        let (job, id, spec) = (task.job, task.id, task.request.spec.clone());
        if self.take_off(worker, task).is_some() {
            let slots = self.pool.claim_gpu(worker, id).unwrap_or(1);
            self.effects.push(Effect::Run { worker, job, task: id, spec, slots, riders: Vec::new() });
        }
    }

    /// Starts the task's flight, or adds a backup copy to it, unless its job has ended.
    pub(super) fn take_off(&mut self, worker: WorkerId, task: Task) -> Option<()> {
        let job = self.jobs.get_mut(&task.job)?;
        self.turns += 1;
        job.last_turn = self.turns;
        job.visited.insert(worker);
        let flight = job.in_flight.entry(task.id).and_modify(|flight| flight.is_backed_up = true);
        flight
            .or_insert(Flight { began: self.now, workers: Vec::new(), is_backed_up: false })
            .workers
            .push(worker);
        self.pool.assign(worker, task);
        Some(())
    }
}
