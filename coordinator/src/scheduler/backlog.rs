//! One job's waiting tasks.
//!
//! They stand in lines: one for each shard, and one for the tasks without a shard. Only the head of a line
//! is indexed, under the worker where its shard lives, so moving a shard costs the same however many wait.

use std::collections::{BTreeMap, HashMap};

use super::homes::Homes;
use super::{Task, TaskId, WorkerId};
use crate::Lane;

/// A line's shard, if it has one.
type LineKey = Option<u64>;

#[derive(Default)]
struct Line {
    home: Option<WorkerId>,
    tasks: BTreeMap<TaskId, Task>,
}

#[derive(Default)]
pub struct Backlog {
    lines: HashMap<LineKey, Line>,
    /// The heads of the lines with no home, which any worker may take.
    open: BTreeMap<TaskId, LineKey>,
    homes: Homes,
}

impl Backlog {
    pub fn len(&self) -> usize {
        self.lines.values().map(|line| line.tasks.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty() && !self.homes.has_waiting()
    }

    pub fn add_worker(&mut self, worker: WorkerId, slots: u32) {
        self.homes.add(worker, slots);
    }

    /// The worker's shards will be placed anew.
    pub fn remove_worker(&mut self, worker: WorkerId) {
        for shard in self.homes.remove(worker).into_iter().flat_map(|home| home.shards) {
            self.edit(Some(shard), |line| line.home = None);
        }
    }

    /// Returns the worker that the task must wait for, if its shard has a home.
    pub(super) fn push(&mut self, task: Task) -> Option<WorkerId> {
        self.edit(task.request.shard, |line| {
            line.tasks.insert(task.id, task);
            line.home
        })
    }

    /// The line of the earliest task that `worker` may run.
    pub fn peek(&self, worker: WorkerId) -> Option<LineKey> {
        let own =
            self.homes.get(worker)?.waiting.first_key_value().map(|(&task, &shard)| (task, Some(shard)));
        let open = self.open.first_key_value().map(|(&task, &key)| (task, key));
        own.into_iter().chain(open).min().map(|(_, key)| key)
    }

    /// Whether that task may queue behind running ones.
    pub fn next_may_queue(&self, worker: WorkerId) -> bool {
        let Some(line) = self.peek(worker).and_then(|key| self.lines.get(&key)) else { return false };
        let Some(Task { request, .. }) = line.tasks.values().next() else { return false };
        // A shard is first placed on a free slot, and stays within others' reach while its home has too many.
        let is_settled = || line.home.is_some() && !self.homes.is_crowded(worker);
        request.brief && (request.shard.is_none() || is_settled())
    }

    /// Takes that task. Its shard now lives on `worker`.
    pub(super) fn pop(&mut self, worker: WorkerId) -> Option<Task> {
        let key = self.peek(worker)?;
        self.edit(key, |line| {
            line.home = key.and(Some(worker));
            line.tasks.pop_first().map(|(_, task)| task)
        })
    }

    /// Takes one of the earliest tasks without a shard, if any of them fits this lane.
    pub(super) fn pop_alike(&mut self, lane: Lane) -> Option<Task> {
        const LOOK_AHEAD: usize = 4096;
        let mut earliest = self.lines.get(&None)?.tasks.values().take(LOOK_AHEAD);
        let alike = earliest.find(|task| task.request.lane == Some(lane))?.id;
        self.edit(None, |line| line.tasks.remove(&alike))
    }

    /// Moves one waiting shard to an idle worker if that evens out the shares, and returns the worker.
    pub fn even_out(&mut self, is_idle: impl Fn(WorkerId) -> bool) -> Option<WorkerId> {
        let (shard, taker) = self.homes.best_move(is_idle)?;
        self.edit(Some(shard), |line| line.home = Some(taker));
        Some(taker)
    }

    /// Changes a line and keeps the indexes in step.
    fn edit<T>(&mut self, key: LineKey, change: impl FnOnce(&mut Line) -> T) -> T {
        let line = self.lines.entry(key).or_default();
        let head = line.tasks.keys().next();
        match key.zip(line.home) {
            Some((shard, worker)) => self.homes.edit(worker, |home| {
                home.shards.remove(&shard);
                head.and_then(|head| home.waiting.remove(head));
            }),
            None => _ = head.and_then(|head| self.open.remove(head)),
        }
        let result = change(line);
        let head = line.tasks.keys().next();
        match key.zip(line.home) {
            Some((shard, worker)) => self.homes.edit(worker, |home| {
                home.shards.insert(shard);
                home.waiting.extend(head.map(|&head| (head, shard)));
            }),
            None => self.open.extend(head.map(|&head| (head, key))),
        }
        if line.tasks.is_empty() {
            // An emptied map keeps its root node, a kilobyte for each of what may be millions of shards.
            line.tasks = BTreeMap::new();
        }
        result
    }

    /// Also checks that no idle worker could be given anything.
    #[cfg(test)]
    pub fn check_invariants(&self, pool: &super::Pool) {
        self.homes.check_invariants();
        let lines_at = |home| self.lines.iter().filter(move |(_, line)| line.home == home);
        let heads_at =
            |home| lines_at(home).filter_map(|(&key, line)| Some((*line.tasks.keys().next()?, key)));
        assert_eq!(self.open, heads_at(None).collect());
        let mut lines = lines_at(None).count();
        for (worker, _) in pool.slots() {
            let home = self.homes.get(worker).unwrap();
            assert_eq!(home.shards, lines_at(Some(worker)).map(|(key, _)| key.unwrap()).collect());
            assert_eq!(
                home.waiting,
                heads_at(Some(worker)).map(|(task, key)| (task, key.unwrap())).collect()
            );
            assert!(!pool.has_free_slot(worker) || self.peek(worker).is_none(), "{worker:?} idles by a task");
            lines += home.shards.len();
        }
        assert_eq!(lines, self.lines.len(), "a shard lives on a lost worker");
        assert_eq!(self.homes.best_move(|worker| pool.has_free_slot(worker)), None);
    }
}
