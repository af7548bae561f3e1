//! What tasks keep in memory for later tasks of the same job, under one bound for the whole worker.

use std::any::{Any, TypeId};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arbora_proto::Failure;
use arbora_store::Digest;
use quick_cache::{OptionsBuilder, Weighter};

/// Only sizes the cache's memory of recent evictions.
const EXPECTED_ENTRIES: usize = 1024;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    scope: u64,
    digest: Digest,
    /// One blob may be kept in several decoded forms.
    form: TypeId,
}

#[derive(Clone)]
struct Entry {
    value: Arc<dyn Any + Send + Sync>,
    bytes: usize,
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<Key, Entry> for ByBytes {
    fn weight(&self, _: &Key, entry: &Entry) -> u64 {
        // An entry of weight zero would never be evicted.
        entry.bytes.saturating_add(size_of::<(Key, Entry)>()) as u64
    }
}

pub struct Cache {
    entries: quick_cache::sync::Cache<Key, Entry, ByBytes>,
    next_scope: AtomicU64,
}

impl Cache {
    /// For values that are asked for in rounds. If they do not all fit, most of them stay and the rest pass through.
    pub fn new(capacity_bytes: u64) -> Result<Arc<Self>, Failure> {
        Self::with_options(capacity_bytes, &mut OptionsBuilder::new())
    }

    /// For values that are asked for in a burst and then no more. Half of it is kept for the newest.
    pub fn of_passing_values(capacity_bytes: u64) -> Result<Arc<Self>, Failure> {
        Self::with_options(capacity_bytes, OptionsBuilder::new().hot_allocation(0.5))
    }

    fn with_options(capacity_bytes: u64, options: &mut OptionsBuilder) -> Result<Arc<Self>, Failure> {
        // More shards would split the capacity, and turn away any entry larger than one part.
        let options = options
            .shards(1)
            .estimated_items_capacity(EXPECTED_ENTRIES)
            .weight_capacity(capacity_bytes)
            .build()
            .map_err(Failure::failed)?;
        let entries =
            quick_cache::sync::Cache::with_options(options, ByBytes, Default::default(), Default::default());
        Ok(Arc::new(Self { entries, next_scope: AtomicU64::new(0) }))
    }

    pub fn bytes(&self) -> u64 {
        self.entries.weight()
    }

    pub fn limit_bytes(&self) -> u64 {
        self.entries.capacity()
    }

    pub fn scope(self: &Arc<Self>) -> Scope {
        Scope { cache: self.clone(), id: self.next_scope.fetch_add(1, Ordering::Relaxed) }
    }
}

/// One job's part of the cache. Dropping it frees that part.
pub struct Scope {
    cache: Arc<Cache>,
    id: u64,
}

impl Scope {
    pub fn get_or_load<T: Send + Sync + 'static>(
        &self,
        digest: Digest,
        load: impl FnOnce() -> Result<(T, usize), Failure>,
    ) -> Result<Arc<T>, Failure> {
        let key = Key { scope: self.id, digest, form: TypeId::of::<T>() };
        let load_entry = || load().map(|(value, bytes)| Entry { value: Arc::new(value), bytes });
        let entry = self.cache.entries.get_or_insert_with(&key, load_entry)?;
        entry.value.downcast().map_err(|_| Failure::failed("a cached value is not of its key's type"))
    }

    pub fn remove(&self, digest: Digest) {
        self.cache.entries.retain(|key, _| (key.scope, key.digest) != (self.id, digest));
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        self.cache.entries.retain(|key, _| key.scope != self.id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keep(scope: &Scope, key: u8, value: u32) -> Arc<u32> {
        scope.get_or_load(Digest::of(&[key]), || Ok((value, 1000))).unwrap()
    }

    #[test]
    fn a_value_stays_until_it_is_removed_or_its_job_ends() {
        let cache = Cache::new(1 << 20).unwrap();
        let (ours, theirs) = (cache.scope(), cache.scope());
        assert_eq!([*keep(&ours, 0, 1), *keep(&ours, 0, 2), *keep(&theirs, 0, 3)], [1, 1, 3]);
        ours.remove(Digest::of(&[0]));
        let value = Arc::downgrade(&keep(&ours, 0, 4));
        assert_eq!(value.upgrade().as_deref(), Some(&4));
        drop(ours);
        assert!(value.upgrade().is_none());
        assert_eq!(*keep(&theirs, 0, 5), 3);
    }

    #[test]
    fn loads_nest_and_a_failed_one_is_not_kept() {
        let scope = Cache::new(1 << 20).unwrap().scope();
        let key = Digest::of(&[0]);
        assert!(scope.get_or_load::<String>(key, || Err(Failure::failed("no"))).is_err());
        let text = scope.get_or_load(key, || Ok((keep(&scope, 0, 7).to_string(), 1))).unwrap();
        assert_eq!(*text, "7");
    }

    #[test]
    fn the_bound_holds() {
        let scope = Cache::new(5000).unwrap().scope();
        let values: Vec<_> = (0..50).map(|key| Arc::downgrade(&keep(&scope, key, 0))).collect();
        assert_eq!(values.iter().filter(|value| value.strong_count() > 0).count(), 4);
    }
}
