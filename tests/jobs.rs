//! A job outlives its command.

use serde_json::Value;

use crate::faults::files;
use crate::harness::{Cluster, REMOTE, Scratch, wait_until};
use crate::samples::waves;

fn detach(scratch: &Scratch, command: &str) -> String {
    scratch.text(&format!("{command} --detach {REMOTE}")).0.trim().to_owned()
}

#[test]
fn detached_jobs_are_fetched_after_a_restart_and_removed_without_a_trace() {
    let scratch = Scratch::new();
    scratch.write("waves.csv", waves(60, 1.0, 1));
    scratch.json("train waves.csv --epochs 3 --out local");
    let local = scratch.json("predict local waves.csv --out local.csv");

    let mut cluster = Cluster::start(&scratch, 1);
    let jobs = |line: String| scratch.json(&format!("jobs {line} {REMOTE}"));
    let train = detach(&scratch, "train waves.csv --epochs 3 --out model");
    let predict = detach(&scratch, "predict local waves.csv --out labels.csv");
    assert_eq!(jobs(format!("wait {predict}"))["predictions"], local["predictions"]);
    assert_eq!(jobs(format!("wait {train}"))["out"], Value::Null);
    assert!(!scratch.path("model").exists());

    cluster.restart_coordinator();
    assert_eq!(jobs("list".into())["jobs"][1]["job"], predict);
    for (job, fetched, local) in [(&train, "model", "local"), (&predict, "labels.csv", "local.csv")] {
        assert_eq!(jobs(format!("fetch {job} --out fetched"))["job"], *job);
        assert!(scratch.read(&format!("fetched/{fetched}")) == scratch.read(local));
        jobs(format!("remove {job}"));
    }
    assert_eq!(files(&scratch.path("store")), [scratch.path("store/lock")]);
    scratch.assert_fails(&format!("jobs remove {train} {REMOTE}"), 2, &["no job", "jobs list"]);
}

#[test]
fn a_waiting_client_is_told_why_it_waits_and_that_its_job_was_cancelled() {
    let scratch = Scratch::new();
    scratch.write("waves.csv", waves(60, 1.0, 1));
    let cluster = Cluster::start(&scratch, 0);
    let job = detach(&scratch, "cv waves.csv --folds 3 --epochs 1");
    let mut client = scratch.start(&format!("jobs wait {job} {REMOTE}"));
    assert!(client.next_complaint().contains("waiting: the cluster has no workers"));
    assert_eq!(scratch.json(&format!("jobs cancel {job} {REMOTE}"))["state"], "cancelled");
    wait_until("the client ends", || !client.is_running());
    scratch.assert_fails(&format!("jobs wait {job} {REMOTE}"), 1, &["cancelled", "jobs resume"]);
    assert_eq!(cluster.status()["queued_tasks"], 0);
}
