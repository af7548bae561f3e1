//! The bounds that both ends of a connection enforce. `docs/cluster.md` lists them for users.

use crate::Failure;

/// The spec or the result of a job or a task.
pub const PAYLOAD_BYTES: u64 = 64 << 20;
/// A blob is held whole in memory at each end.
pub const BLOB_BYTES: u64 = 4 << 30;
/// A job's title or a device's name.
pub const NAME_BYTES: u64 = 4 << 10;
/// A batch of orders or reports is closed once it reaches this size.
pub const BATCH_BYTES: usize = 1 << 20;
/// A nearly full batch, then the largest payload, with room for framing.
pub const MESSAGE_BYTES: usize = PAYLOAD_BYTES as usize + 2 * BATCH_BYTES;
pub const SLOTS_PER_WORKER: usize = 4096;
/// One task running and one queued behind it.
pub const TASKS_PER_SLOT: usize = 2;
/// How many tasks a GPU runs together.
pub const LANES: usize = 256;
pub const RUNNING_JOBS: usize = 256;
/// Running or ended, until they are removed.
pub const KEPT_JOBS: usize = 10_000;

/// Refuses `what` if it is longer than `limit_bytes`.
pub fn check_size(what: &str, bytes: usize, limit_bytes: u64) -> Result<(), Failure> {
    if bytes as u64 <= limit_bytes {
        return Ok(());
    }
    let limit = match limit_bytes {
        ..0x10_0000 => format!("{} KiB", limit_bytes >> 10),
        _ => format!("{} MiB", limit_bytes >> 20),
    };
    Err(Failure::input(format!("{what} is {bytes} bytes, over the limit of {limit}")))
}

pub fn check_slots(slots: usize) -> Result<(), Failure> {
    match slots {
        1..=SLOTS_PER_WORKER => Ok(()),
        _ => Err(Failure::input(format!("a worker has 1 to {SLOTS_PER_WORKER} slots, not {slots}"))),
    }
}
