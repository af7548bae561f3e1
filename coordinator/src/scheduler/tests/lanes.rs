use super::*;

fn folds(key: u64) -> TaskRequest {
    TaskRequest { lane: Some(Lane { key, bytes: 10 }), ..TaskRequest::default() }
}

impl Harness {
    fn tasks_on(&self, worker: u64) -> Vec<u64> {
        self.in_flight.iter().filter(|flight| flight.0 == worker).map(|flight| flight.1).collect()
    }
}

#[test]
fn a_gpu_gets_as_many_of_one_shape_as_fit_and_a_core_gets_one() {
    let mut harness = Harness::default();
    for key in [1, 2, 1] {
        harness.submit_together(0, 3, folds(key));
    }
    harness.join_gpu(1, 45);
    harness.join(2, 1);
    assert_eq!([harness.tasks_on(1), harness.tasks_on(2)], [vec![0, 1, 2, 6], vec![3]]);

    // The slot is free only after the last of them. The next shape then takes a copy from the core, too.
    (0..3).for_each(|_| _ = harness.complete_one());
    assert_eq!(harness.tasks_on(1), [6]);
    harness.complete_one();
    assert_eq!(harness.tasks_on(1), [4, 5, 3]);
}

#[test]
fn gpus_share_evenly_and_no_job_waits_on_a_core() {
    let mut harness = Harness::default();
    harness.join(1, 2);
    harness.join_gpu(2, 1000);
    harness.join_gpu(3, 1000);
    harness.submit_together(0, 20, folds(1));
    assert_eq!([1, 2, 3].map(|worker| harness.tasks_on(worker).len()), [2, 10, 10]);
    for worker in [2, 3] {
        harness.tasks_on(worker).into_iter().for_each(|task| harness.report(worker, task, Ok(Bytes::new())));
    }
    assert_eq!((harness.resolved.len(), harness.cancelled.len()), (20, 2));
}

#[test]
fn an_idle_gpu_overtakes_cores_but_not_another_gpu() {
    let mut harness = Harness::default();
    harness.join(1, 3);
    harness.submit_together(0, 3, folds(1));
    harness.join_gpu(2, 1000);
    harness.join_gpu(3, 1000);
    harness.wait(1);
    assert_eq!([harness.tasks_on(2), harness.tasks_on(3)], [vec![0, 1, 2], vec![]]);
}

#[test]
fn a_gpu_with_many_slots_runs_one_batch_at_a_time() {
    let mut harness = Harness::default();
    harness.join_gpu_with_slots(1, 8, 30);
    harness.submit_together(0, 7, folds(1));
    assert_eq!(harness.tasks_on(1), [0, 1, 2]);
    (0..3).for_each(|_| _ = harness.complete_one());
    assert_eq!(harness.tasks_on(1), [3, 4, 5]);
}
