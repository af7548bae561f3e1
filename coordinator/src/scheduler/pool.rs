//! The workers, and the tasks in flight on each.

use std::collections::{BTreeMap, BTreeSet};

use arbora_proto::limits::{LANES, TASKS_PER_SLOT};
use arbora_proto::{JobId, WorkerStatus};

use super::{Task, TaskId, WorkerId, per_slot};
use crate::Lane;

#[derive(Default)]
pub struct Pool {
    members: BTreeMap<WorkerId, Member>,
    /// The members that take tasks.
    by_load: BTreeSet<(u64, WorkerId)>,
}

#[derive(Default)]
struct Member {
    slots: u32,
    device: String,
    lane_bytes: u64,
    tasks: BTreeMap<TaskId, Task>,
    /// The slots that `tasks` hold or queue for, and how many of those belong to tasks that are not brief.
    /// Tasks that run together each claim one, so their slot is free only after the last.
    claims: usize,
    long_claims: usize,
    /// A suspect that waits for `tasks` to end.
    reserved_for: Option<Task>,
    is_draining: bool,
    tasks_done: u64,
}

impl Member {
    /// If it takes tasks.
    fn load(&self) -> Option<u64> {
        let runs_a_suspect = self.tasks.values().next().is_some_and(Task::is_suspect);
        let is_open = !self.is_draining && self.reserved_for.is_none() && !runs_a_suspect;
        is_open.then(|| per_slot(self.claims, self.slots))
    }

    fn claim(&mut self, brief: bool) {
        self.claims += 1;
        self.long_claims += usize::from(!brief);
    }
}

impl Pool {
    /// Says whether the worker is new and usable.
    pub fn add(&mut self, worker: WorkerId, slots: u32, device: String, lane_bytes: u64) -> bool {
        if slots == 0 || self.members.contains_key(&worker) {
            return false;
        }
        self.members.insert(worker, Member { slots, device, lane_bytes, ..Member::default() });
        self.by_load.insert((0, worker))
    }

    /// Closes the worker to new tasks, and returns the suspect that waited for it.
    pub(super) fn drain(&mut self, worker: WorkerId) -> Option<Task> {
        self.edit(worker, |member| {
            member.is_draining = true;
            member.reserved_for.take()
        })
    }

    /// Returns the tasks that were in flight on a worker that has been closed.
    pub(super) fn remove(&mut self, worker: WorkerId) -> Vec<Task> {
        self.members.remove(&worker).into_iter().flat_map(|member| member.tasks.into_values()).collect()
    }

    pub(super) fn assign(&mut self, worker: WorkerId, task: Task) {
        self.edit(worker, |member| {
            member.claim(task.request.brief);
            member.tasks.insert(task.id, Task { extra_slots: 0, ..task })
        });
    }

    /// Gives the task one more slot if it can use it and one is free, and says whether it did.
    pub fn widen(&mut self, worker: WorkerId, task: TaskId) -> bool {
        let widen = |member: &mut Member| {
            let task =
                member.tasks.get_mut(&task).filter(|task| 1 + task.extra_slots < task.request.slots)?;
            task.extra_slots += 1;
            let brief = task.request.brief;
            member.claim(brief);
            Some(())
        };
        self.has_free_slot(worker) && self.edit(worker, widen).is_some()
    }

    /// If `task` starts a batch of lanes on a GPU, gives it all of that worker's slots and returns their number.
    ///
    /// One large batch is faster than several small ones, and the memory for lanes is planned for one. It does not wait
    /// for the worker's other tasks, since it uses its threads only briefly.
    pub(super) fn claim_gpu(&mut self, worker: WorkerId, task: TaskId) -> Option<u32> {
        self.members.get(&worker).filter(|member| member.lane_bytes > 0)?;
        self.edit(worker, |member| {
            let task = member.tasks.get_mut(&task).filter(|task| task.request.lane.is_some())?;
            task.extra_slots = member.slots as usize - 1;
            let brief = task.request.brief;
            (1..member.slots).for_each(|_| member.claim(brief));
            Some(member.slots)
        })
    }

    /// Takes the task back, if it is in flight on this worker.
    pub(super) fn release(&mut self, worker: WorkerId, task: TaskId, succeeded: bool) -> Option<Task> {
        self.edit(worker, |member| {
            let task = member.tasks.remove(&task)?;
            member.claims -= 1 + task.extra_slots;
            member.long_claims -= if task.request.brief { 0 } else { 1 + task.extra_slots };
            member.tasks_done += u64::from(succeeded);
            Some(task)
        })
    }

    pub(super) fn reserve(&mut self, worker: WorkerId, suspect: Task) {
        self.edit(worker, |member| member.reserved_for.replace(suspect));
    }

    /// The suspect that the worker is reserved for, once it would be alone there.
    pub(super) fn take_reservation(&mut self, worker: WorkerId) -> Option<Task> {
        self.members.get(&worker).filter(|member| member.tasks.is_empty())?.reserved_for.as_ref()?;
        self.edit(worker, |member| member.reserved_for.take())
    }

    /// Returns the workers that this opens.
    pub fn cancel_reservations(&mut self, job: JobId) -> Vec<WorkerId> {
        let is_reserved = |member: &Member| member.reserved_for.as_ref().is_some_and(|task| task.job == job);
        let workers: Vec<_> =
            self.members.iter().filter(|(_, it)| is_reserved(it)).map(|(&id, _)| id).collect();
        workers.iter().for_each(|&worker| _ = self.edit(worker, |member| member.reserved_for.take()));
        workers
    }

    pub fn reservations(&self) -> usize {
        self.members.values().filter(|member| member.reserved_for.is_some()).count()
    }

    /// The open worker with the fewest tasks per slot. It has a free slot if any worker has.
    pub fn least_loaded(&self) -> Option<WorkerId> {
        self.by_load.first().map(|&(_, worker)| worker)
    }

    pub fn free_worker_besides(&self, other: WorkerId) -> Option<WorkerId> {
        let mut workers = self.by_load.iter().map(|&(_, worker)| worker);
        workers.find(|&worker| worker != other).filter(|&worker| self.has_free_slot(worker))
    }

    /// How many tasks like this one the worker runs together.
    pub fn lanes(&self, worker: WorkerId, lane: Lane) -> usize {
        let bytes = self.members.get(&worker).map_or(0, |member| member.lane_bytes);
        (bytes / lane.bytes.max(1)).clamp(1, LANES as u64) as usize
    }

    /// The open workers with nothing to do that can run tasks together.
    pub fn idle_gpus(&self) -> Vec<WorkerId> {
        let idle = self.by_load.iter().take_while(|&&(load, _)| load == 0).map(|&(_, worker)| worker);
        idle.filter(|worker| self.members.get(worker).is_some_and(|member| member.lane_bytes > 0)).collect()
    }

    pub fn has_free_slot(&self, worker: WorkerId) -> bool {
        self.open(worker).is_some_and(|member| member.claims < member.slots as usize)
    }

    /// Whether a brief task may wait on the worker. Behind long tasks alone, it could wait for hours.
    pub fn can_queue(&self, worker: WorkerId) -> bool {
        self.open(worker).is_some_and(|member| {
            let slots = member.slots as usize;
            member.claims < TASKS_PER_SLOT * slots && member.long_claims < slots
        })
    }

    pub fn is_draining(&self, worker: WorkerId) -> bool {
        self.members.get(&worker).is_some_and(|member| member.is_draining)
    }

    pub fn is_idle(&self, worker: WorkerId) -> bool {
        self.members.get(&worker).is_some_and(|member| member.tasks.is_empty())
    }

    /// Of the workers that are not draining.
    pub fn slots(&self) -> impl Iterator<Item = (WorkerId, u32)> {
        let staying = self.members.iter().filter(|(_, member)| !member.is_draining);
        staying.map(|(&worker, member)| (worker, member.slots))
    }

    pub(super) fn task(&self, worker: WorkerId, task: TaskId) -> Option<&Task> {
        self.members.get(&worker)?.tasks.get(&task)
    }

    pub(super) fn in_flight(&self) -> impl Iterator<Item = &Task> {
        self.members.values().flat_map(|member| member.tasks.values())
    }

    pub fn describe(&self) -> Vec<WorkerStatus> {
        let describe = |(worker, member): (&WorkerId, &Member)| WorkerStatus {
            id: worker.0,
            slots: member.slots,
            device: member.device.clone(),
            tasks_done: member.tasks_done,
            is_draining: member.is_draining,
        };
        self.members.iter().map(describe).collect()
    }

    fn open(&self, worker: WorkerId) -> Option<&Member> {
        self.members.get(&worker).filter(|member| member.load().is_some())
    }

    /// Changes a member and keeps `by_load` in step.
    fn edit<T>(&mut self, worker: WorkerId, change: impl FnOnce(&mut Member) -> Option<T>) -> Option<T> {
        let member = self.members.get_mut(&worker)?;
        if let Some(load) = member.load() {
            self.by_load.remove(&(load, worker));
        }
        let result = change(member);
        self.by_load.extend(member.load().map(|load| (load, worker)));
        result
    }

    #[cfg(test)]
    pub fn check_invariants(&self) {
        let loads = self.members.iter().filter_map(|(&id, member)| Some((member.load()?, id)));
        assert_eq!(self.by_load, loads.collect());
        for member in self.members.values() {
            let (tasks, slots) = (member.tasks.values(), |task: &Task| 1 + task.extra_slots);
            assert!(tasks.len() == 1 || !tasks.clone().any(Task::is_suspect), "a suspect has company");
            assert!(member.reserved_for.is_none() || !member.tasks.is_empty(), "a suspect waits for nothing");
            assert_eq!(member.claims, tasks.clone().map(slots).sum::<usize>());
            assert_eq!(
                member.long_claims,
                tasks.filter(|task| !task.request.brief).map(slots).sum::<usize>()
            );
            let riders = if member.lane_bytes > 0 { LANES - 1 + member.slots as usize - 1 } else { 0 };
            assert!(member.long_claims <= member.slots as usize + riders);
            assert!(member.claims <= TASKS_PER_SLOT * member.slots as usize + riders);
        }
    }
}
