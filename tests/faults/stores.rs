//! A store that fails, rots, or is wanted by two.

use super::*;
use crate::harness::{Cluster, free_address};

/// Submits a job to a cluster without workers, and returns its id once it waits for one.
fn queue(scratch: &Scratch) -> String {
    let job = scratch.json(&format!("{} --detach {REMOTE}", Work::Cv.command()));
    wait_until("its tasks are queued", || status(scratch)["queued_tasks"] != 0);
    job["job"].as_str().unwrap().to_owned()
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_stops_a_job_that_can_then_be_resumed() {
    let scratch = scratch();
    scratch.json(&format!("access --address {} --out access", free_address()));
    let on_small_disk = "mkdir store && mount -t tmpfs -o size=1m small store && \
                         exec \"$0\" coordinator --access access/coordinator.toml --store store";
    let line = format!("--map-root-user --mount sh -c '{on_small_disk}' '{}'", env!("CARGO_BIN_EXE_arbora"));
    let (coordinator, worker) = (scratch.serve_program("unshare", &line), scratch.serve(WORKER));
    let trial = Trial::halfway(&scratch, Work::Cv, &worker);
    let ballast = format!("/proc/{}/cwd/store/ballast", coordinator.id());
    assert!(std::fs::write(&ballast, vec![1; 1 << 20]).is_err());
    worker.signal("CONT");
    trial.assert_resumable("No space left", || std::fs::remove_file(ballast).unwrap());
}

#[test]
fn a_corrupted_upload_is_detected_and_then_replaced() {
    let scratch = scratch();
    let mut cluster = Cluster::start(&scratch, 0);
    let job = queue(&scratch);
    let uploads = files(&scratch.path("store/blobs"));
    let series = uploads.iter().max_by_key(|blob| blob.metadata().unwrap().len()).unwrap();
    let mut content = std::fs::read(series).unwrap();
    content[100] ^= 1;
    std::fs::write(series, content).unwrap();
    cluster.add_worker();
    scratch.assert_fails(&format!("jobs wait {job} {REMOTE}"), 1, &["corrupted"]);

    let again = scratch.json(&format!("{} {REMOTE}", Work::Cv.command()));
    assert!(Work::Cv.essence(&scratch, &again) == Work::Cv.expected(&scratch));
}

#[test]
fn a_second_coordinator_cannot_take_the_folder() {
    let scratch = Scratch::new();
    let _cluster = Cluster::start(&scratch, 0);
    let second =
        format!("coordinator --access access/coordinator.toml --store store --listen {}", free_address());
    scratch.assert_fails(&second, 2, &["another coordinator", "--etcd"]);
}
