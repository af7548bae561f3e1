use std::sync::Arc;

use arbora_proto::limits::SLOTS_PER_WORKER;
use arbora_store::Roots;
use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

/// Assumed where the system does not tell.
const FALLBACK_MEMORY_BYTES: u64 = 2 << 30;

#[derive(Clone, Debug)]
pub struct Options {
    /// How many tasks run at once, each on its own thread.
    pub slots: usize,
    /// The bound on what all jobs together keep: pieces of uploaded files, and [what tasks cache](crate::Context::cached).
    pub cache_bytes: u64,
    /// The memory for like tasks to run together in. Such a batch takes all slots. With 0, each runs alone.
    pub lane_bytes: u64,
    /// Where tasks may read by reference.
    pub roots: Arc<Roots>,
}

impl Default for Options {
    /// A slot per core and half the memory, within the limits of its container, service or batch job.
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            slots: cores.min(SLOTS_PER_WORKER),
            cache_bytes: memory_bytes().unwrap_or(FALLBACK_MEMORY_BYTES) / 2,
            lane_bytes: 0,
            roots: Arc::default(),
        }
    }
}

fn memory_bytes() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let machine = Some(system.total_memory()).filter(|&bytes| bytes > 0)?;
    // Under systemd or Slurm the limit is on this process's own group, and not on the root that it sees.
    let own = sysinfo::get_current_pid().ok()?;
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, ProcessRefreshKind::nothing());
    let group = system.process(own).and_then(|process| process.cgroup_limits());
    Some(group.map_or(machine, |group| group.total_memory.min(machine)))
}
