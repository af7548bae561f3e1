//! A cluster gives the results of a local run, bit for bit, whatever happens to its workers.

use serde_json::Value;

use crate::harness::{Cluster, Process, REMOTE, Scratch, wait_until};
use crate::samples::{TWO_LAYERS, stripes, waves};

const CV: &str = "cv waves.csv --folds 6 --repeats 2 --epochs 10";
const TRAIN_FLIM: &str = "train train --markers markers --model two.toml --shard-rows 128";

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    // Noisy enough that the scores would show any difference in training.
    scratch.write("waves.csv", waves(150, 4.0, 1));
    scratch.write("two.toml", TWO_LAYERS);
    stripes(&scratch, 48, 20);
    scratch
}

/// Kills the first worker while it holds a task. It is frozen first, so the job cannot end without noticing.
fn kill_a_worker_during(cluster: &mut Cluster, start_job: impl Fn() -> Process) -> Value {
    let before = cluster.tasks_done()[0];
    let mut job = start_job();
    wait_until("the worker takes part", || cluster.tasks_done()[0] > before);
    cluster.workers[0].signal("STOP");
    wait_until("the job waits for the frozen worker", || cluster.status()["running_tasks"] != 0);
    assert!(job.is_running());
    cluster.workers.remove(0);
    job.json()
}

#[test]
fn cross_validation_is_the_same_anywhere() {
    let scratch = scratch();
    let local = &scratch.json(CV)["results"];
    let accuracy = &local[0]["accuracy"];
    assert!(
        accuracy["mean"].as_f64().unwrap() > 0.5 && accuracy["std"].as_f64().unwrap() > 0.0,
        "{accuracy}"
    );

    let mut cluster = Cluster::start(&scratch, 3);
    let start = || scratch.start(&format!("{CV} {REMOTE}"));
    assert_eq!(start().json()["results"], *local);
    assert!(cluster.tasks_done().iter().all(|&done| done > 0));
    assert_eq!(kill_a_worker_during(&mut cluster, start)["results"], *local);
}

#[test]
fn flim_is_the_same_anywhere() {
    let scratch = scratch();
    scratch.json(&format!("{TRAIN_FLIM} --out local"));
    let local = scratch.json("predict local test");
    assert_eq!(local["accuracy"], 1.0);

    let mut cluster = Cluster::start(&scratch, 3);
    scratch.json(&format!("{TRAIN_FLIM} --out remote {REMOTE}"));
    assert!(cluster.tasks_done().iter().all(|&done| done > 0));
    assert!(scratch.read("remote") == scratch.read("local"));
    assert_eq!(scratch.json(&format!("predict remote test {REMOTE}"))["predictions"], local["predictions"]);

    kill_a_worker_during(&mut cluster, || scratch.start(&format!("{TRAIN_FLIM} --out disturbed {REMOTE}")));
    assert!(scratch.read("disturbed") == scratch.read("local"));
}

#[test]
fn a_job_waits_for_its_first_worker() {
    let scratch = scratch();
    scratch.json("train waves.csv --epochs 3 --out local");
    let mut cluster = Cluster::start(&scratch, 0);
    let job = scratch.start(&format!("train waves.csv --epochs 3 --out remote {REMOTE}"));
    wait_until("the task is queued", || cluster.status()["queued_tasks"] == 1);
    cluster.add_worker();
    job.json();
    assert!(scratch.read("remote") == scratch.read("local"));
    let status = cluster.status();
    assert_eq!(
        (&status["leader"], &status["workers"][0]["slots"]),
        (&cluster.address.as_str().into(), &1.into())
    );
}

#[test]
fn only_the_right_access_file_is_accepted() {
    let scratch = scratch();
    let cluster = Cluster::start(&scratch, 0);
    scratch.json(&format!("access --address {} --out other", cluster.address));
    scratch.assert_fails(&format!("{CV} --access other/client.toml"), 2, &["cluster"]);
    scratch.assert_fails("worker --access other/worker.toml", 2, &["cluster"]);
    scratch.assert_fails("status --access access/worker.toml", 2, &["worker", "client.toml"]);
    scratch.assert_fails("status", 2, &["--access"]);
    assert_eq!(cluster.status()["workers"], serde_json::json!([]));
}

#[test]
fn local_commands_run_at_once() {
    let scratch = scratch();
    let [first, second] = [scratch.start(CV), scratch.start(CV)].map(Process::json);
    assert_eq!(first["results"], second["results"]);
    assert_ne!(first["job"], second["job"]);
}
