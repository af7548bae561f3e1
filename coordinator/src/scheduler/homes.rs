//! Where one job's shards live, indexed to find the one move that evens them out most.

use std::collections::{BTreeMap, BTreeSet};

use super::{TaskId, WorkerId, per_slot};

/// One worker, as one job sees it.
#[derive(Default)]
pub struct Home {
    slots: u32,
    pub shards: BTreeSet<u64>,
    /// The first waiting task of each shard that has any.
    pub waiting: BTreeMap<TaskId, u64>,
}

impl Home {
    fn share(&self) -> u64 {
        per_slot(self.shards.len(), self.slots)
    }

    fn share_with_one_more(&self) -> u64 {
        per_slot(self.shards.len() + 1, self.slots)
    }
}

#[derive(Default)]
pub struct Homes {
    homes: BTreeMap<WorkerId, Home>,
    /// The workers with waiting shards, by their shards per slot.
    givers: BTreeSet<(u64, WorkerId)>,
    /// All workers, by the shards per slot that one more would give them.
    takers: BTreeSet<(u64, WorkerId)>,
}

impl Homes {
    pub fn get(&self, worker: WorkerId) -> Option<&Home> {
        self.homes.get(&worker)
    }

    pub fn has_waiting(&self) -> bool {
        !self.givers.is_empty()
    }

    pub fn add(&mut self, worker: WorkerId, slots: u32) {
        self.insert(worker, Home { slots, ..Home::default() });
    }

    pub fn remove(&mut self, worker: WorkerId) -> Option<Home> {
        let home = self.homes.remove(&worker)?;
        self.givers.remove(&(home.share(), worker));
        self.takers.remove(&(home.share_with_one_more(), worker));
        Some(home)
    }

    /// Changes a home and keeps the indexes in step.
    pub fn edit(&mut self, worker: WorkerId, change: impl FnOnce(&mut Home)) {
        if let Some(mut home) = self.remove(worker) {
            change(&mut home);
            self.insert(worker, home);
        }
    }

    /// Whether giving a shard to some other worker would even the shares out.
    pub fn is_crowded(&self, worker: WorkerId) -> bool {
        self.get(worker).zip(self.takers.first()).is_some_and(|(home, &(share, _))| share < home.share())
    }

    /// A waiting shard, and an idle worker that with it would still have fewer per slot than its home has now.
    ///
    /// The inequality is strict, so every move evens the shares out and none is ever undone. It also ends
    /// the search at the first worker once the shares are even.
    pub fn best_move(&self, is_idle: impl Fn(WorkerId) -> bool) -> Option<(u64, WorkerId)> {
        let &(largest_share, giver) = self.givers.last()?;
        let poorer = self.takers.iter().take_while(|&&(share, _)| share < largest_share);
        let taker = poorer.map(|&(_, worker)| worker).find(|&worker| is_idle(worker))?;
        Some((*self.get(giver)?.waiting.values().next()?, taker))
    }

    fn insert(&mut self, worker: WorkerId, home: Home) {
        if !home.waiting.is_empty() {
            self.givers.insert((home.share(), worker));
        }
        self.takers.insert((home.share_with_one_more(), worker));
        self.homes.insert(worker, home);
    }

    #[cfg(test)]
    pub fn check_invariants(&self) {
        let all = self.homes.iter();
        assert_eq!(self.takers, all.clone().map(|(&id, home)| (home.share_with_one_more(), id)).collect());
        let waiting = all.filter(|(_, home)| !home.waiting.is_empty());
        assert_eq!(self.givers, waiting.map(|(&id, home)| (home.share(), id)).collect());
    }
}
