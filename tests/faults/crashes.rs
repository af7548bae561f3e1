//! One coordinator, or none.

use std::sync::atomic::Ordering::Relaxed;

use super::servers::Cable;
use super::*;
use crate::harness::Cluster;

#[test]
fn all_workers_are_killed() {
    let scratch = scratch();
    let mut cluster = Cluster::start(&scratch, 1);
    for work in Work::BOTH {
        let trial = Trial::halfway(&scratch, work, &cluster.workers[0]);
        let stored = trial.stored_steps();
        cluster.workers.clear();
        wait_until("the worker is missed", || cluster.tasks_done().is_empty());
        cluster.add_worker();
        trial.assert_undisturbed();
        assert!(work == Work::Flim || cluster.tasks_done()[0] <= FOLDS - stored);
    }
}

#[test]
fn the_sole_coordinator_is_killed_and_restarted() {
    let scratch = scratch();
    let mut cluster = Cluster::start(&scratch, 1);
    for work in Work::BOTH {
        let trial = Trial::halfway(&scratch, work, &cluster.workers[0]);
        let stored = trial.stored_steps();
        cluster.restart_coordinator();
        cluster.workers[0].signal("CONT");
        trial.assert_resumed(stored);
    }
}

#[test]
fn one_worker_freezes_and_another_is_cut_off_until_the_partition_heals() {
    let scratch = scratch();
    let cluster = Cluster::start(&scratch, 0);
    let cable = Cable::to(&cluster.address);
    let far = scratch.serve(&format!("{WORKER} --address {}", cable.address));
    let trial = Trial::halfway(&scratch, Work::Cv, &far);
    cable.is_cut.store(true, Relaxed);
    far.signal("CONT");
    let frozen = scratch.serve(&WORKER.replace("--slots 1", "--slots 2"));
    wait_until("it joins", || scratch.log().matches("a worker joined").count() == 2);
    frozen.signal("STOP");

    wait_until("both are missed", || cluster.tasks_done().is_empty());
    assert_eq!(trial.show()["state"], "running");
    cable.is_cut.store(false, Relaxed);
    trial.assert_undisturbed();
    frozen.signal("CONT");
    wait_until("both are back", || cluster.tasks_done().len() == 2);
}

#[test]
fn a_terminated_worker_finishes_its_task_and_exits() {
    let scratch = scratch();
    let mut cluster = Cluster::start(&scratch, 0);
    let worker = scratch.start(WORKER);
    let trial = Trial::halfway(&scratch, Work::Cv, &worker);
    let stored = trial.stored_steps();
    worker.signal("TERM");
    worker.signal("CONT");
    assert_eq!(worker.json()["stopped"], true);
    wait_until("its last fold counts", || trial.stored_steps() > stored);
    assert_eq!(trial.show()["state"], "running");
    cluster.add_worker();
    trial.assert_undisturbed();
}

#[test]
fn an_interrupted_local_job_resumes_on_the_same_content_only() {
    let scratch = scratch();
    let command = format!("{} --slots 1", Work::Cv.command());
    let interrupted = scratch.start(&command);
    wait_until("a fold is stored", || files(&scratch.path(".home")).len() > 2);
    interrupted.signal("STOP");
    assert_eq!(scratch.json("jobs list")["jobs"][0]["state"], "running");
    drop(interrupted);
    let job = scratch.json("jobs list")["jobs"][0].clone();
    assert_eq!(job["state"], "interrupted");

    scratch.write("waves.csv", waves(150, 4.0, 2));
    assert_ne!(scratch.json(&command)["job"], job["job"]);
    scratch.write("waves.csv", waves(150, 4.0, 1));
    let resumed = scratch.json(&command);
    assert_eq!(resumed["job"], job["job"]);
    assert!(Work::Cv.essence(&scratch, &resumed) == Work::Cv.expected(&scratch));
    assert_eq!(files(&scratch.path(".home")).len(), 0);
}
