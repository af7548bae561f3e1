//! Where memory comes from.

use std::time::Duration;

/// Tasks allocate and free buffers of megabytes, which the system's allocator would fault in anew each time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Huge pages speed up long work by a tenth or so, but clearing the first few can take longer than a tiny job does.
pub const TINY_JOB: Duration = Duration::from_millis(30);

pub fn use_huge_pages(_wanted: bool) {
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_thp_disable(!_wanted).ok();
}
