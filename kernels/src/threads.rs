//! One operation on several cores.

use std::sync::Mutex;

use crate::{Kernels, with_denormals_flushed};

impl Kernels {
    /// The same operations, of which the large ones use this many threads.
    #[must_use]
    pub fn with_threads(&self, threads: usize) -> Self {
        Self { threads: threads.max(1), ..self.clone() }
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Runs `work` on each chunk on whichever thread is free, and returns the results in the chunks' order.
    ///
    /// Callers cut chunks by shape alone, so that no result depends on the number of threads.
    pub fn parallel_map<Chunk, Output: Send>(
        &self,
        chunks: impl ExactSizeIterator<Item = Chunk> + Send,
        work: impl Fn(Chunk) -> Output + Sync,
    ) -> Vec<Output> {
        let threads = self.threads.min(chunks.len());
        if threads <= 1 {
            return with_denormals_flushed(|| chunks.map(work).collect());
        }
        let chunks = Mutex::new(chunks.enumerate());
        // The lock is poisoned only by a panic, which is passed on below.
        let next = || chunks.lock().ok()?.next();
        let drain = || -> Vec<_> {
            with_denormals_flushed(|| {
                std::iter::from_fn(next).map(|(index, chunk)| (index, work(chunk))).collect()
            })
        };
        let mut done = std::thread::scope(|scope| {
            let helpers: Vec<_> = (1..threads).map(|_| scope.spawn(drain)).collect();
            let mut done = drain();
            for helper in helpers {
                done.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            done
        });
        done.sort_unstable_by_key(|&(index, _)| index);
        done.into_iter().map(|(_, result)| result).collect()
    }
}
