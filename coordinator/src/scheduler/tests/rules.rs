//! One test for each rule of scheduling.

use arbora_proto::FailureKind;

use super::super::landing::MAX_FAILURES;
use super::*;

const LONG: bool = false;
const BRIEF: bool = true;

/// Workers numbered from 1, with these slots.
fn cluster(slots: &[u32]) -> Harness {
    let mut harness = Harness::default();
    (1..).zip(slots).for_each(|(worker, &slots)| harness.join(worker, slots));
    harness
}

impl Harness {
    fn submit_many(&mut self, job: u64, count: usize, brief: bool) {
        (0..count).for_each(|_| self.submit(job, None, brief));
    }

    /// Runs a brief task on each shard, and returns the worker that each ran on.
    fn round(&mut self, shards: u64) -> Vec<u64> {
        (0..shards).for_each(|shard| self.submit(0, Some(shard), BRIEF));
        let mut flights = self.complete_all();
        flights.sort_by_key(|&(_, task)| task);
        flights.into_iter().map(|(worker, _)| worker).collect()
    }

    fn only_failure(&self) -> &Failure {
        let [(_, _, Err(failure))] = &self.resolved[..] else { panic!("resolved: {:?}", self.resolved) };
        failure
    }
}

#[test]
fn tasks_spread_over_free_slots_in_order() {
    let mut harness = cluster(&[2, 2]);
    harness.submit_many(0, 6, LONG);
    assert_eq!(harness.in_flight, [(1, 0), (2, 1), (1, 2), (2, 3)]);
    let status = harness.scheduler.describe();
    assert_eq!((status.running_tasks, status.queued_tasks), (4, 2));
    assert_eq!(harness.complete_all()[4..], [(1, 4), (2, 5)]);
}

#[test]
fn brief_tasks_queue_two_to_a_slot_but_not_behind_long_ones_alone() {
    let mut harness = cluster(&[1]);
    harness.submit(0, None, LONG);
    harness.submit_many(0, 5, BRIEF);
    assert_eq!(harness.in_flight, [(1, 0)]);
    harness.complete_one();
    assert_eq!(harness.in_flight, [(1, 1), (1, 2)]);
}

#[test]
fn a_later_job_gets_half_the_slots() {
    let mut harness = cluster(&[4]);
    harness.submit_many(0, 100, LONG);
    harness.submit_many(1, 100, LONG);
    for completed in 1..40 {
        harness.complete_one();
        assert_eq!(harness.in_flight.iter().filter(|&&(_, task)| task >= 100).count(), completed.min(2));
    }
}

#[test]
fn brief_tasks_do_not_starve_another_job() {
    let mut harness = cluster(&[1]);
    harness.submit_many(0, 100, BRIEF);
    harness.submit(1, None, LONG);
    assert_eq!(harness.complete_all()[2], (1, 100));
}

#[test]
fn a_shard_waits_for_its_home_when_moving_would_not_even_anything_out() {
    let mut harness = cluster(&[1, 1]);
    (0..3).for_each(|_| harness.submit(0, Some(7), LONG));
    assert_eq!(harness.complete_all(), [(1, 0), (1, 1), (1, 2)]);
}

#[test]
fn a_late_worker_gets_its_share_of_shards_and_then_none_move() {
    for (shards, slots, share) in [(40, 2, 20), (40, 6, 30), (4, 2, 2)] {
        let mut harness = cluster(&[2]);
        harness.round(shards);
        harness.join(2, slots);
        let settled = (0..5).map(|_| harness.round(shards)).collect::<Vec<_>>().remove(4);
        assert_eq!(settled.iter().filter(|&&worker| worker == 2).count(), share);
        assert!((0..5).all(|_| harness.round(shards) == settled));
    }
}

#[test]
fn a_lost_workers_tasks_run_elsewhere_and_stray_reports_are_ignored() {
    let mut harness = cluster(&[1, 1]);
    (0..3).for_each(|shard| harness.submit(0, Some(shard), LONG));
    harness.lose(1);
    harness.lose(1);
    for (worker, task) in [(1, 0), (2, 0), (2, 99), (9, 1)] {
        harness.report(worker, task, Ok(Bytes::new()));
    }
    assert_eq!(harness.resolved, []);
    assert_eq!(harness.complete_all(), [(2, 1), (2, 0), (2, 2)]);
    harness.report(2, 0, Ok(Bytes::new()));
    assert_eq!(harness.resolved.len(), 3);
}

#[test]
fn a_task_that_kills_workers_is_isolated_and_fails_only_its_own_job() {
    let mut harness = cluster(&[4]);
    harness.submit(0, None, LONG);
    harness.submit_many(1, 3, LONG);
    for worker in 1..=5 {
        let has_company = worker <= 2;
        assert_eq!(harness.in_flight.len(), if has_company { 4 } else { 1 });
        while harness.in_flight[0] != (worker, 0) {
            harness.complete_one();
        }
        harness.lose(worker);
        harness.join(worker + 1, 4);
    }
    let outcomes: Vec<_> = harness.resolved.iter().map(|(job, _, outcome)| (*job, outcome.is_ok())).collect();
    assert_eq!(outcomes, [(1, true), (1, true), (1, true), (0, false)]);
}

#[test]
fn a_draining_worker_gets_no_task_and_is_dismissed_after_its_last() {
    let mut harness = cluster(&[2]);
    harness.submit(0, Some(0), LONG);
    harness.handle(Event::WorkerDraining(WorkerId(1)));
    harness.submit(0, Some(0), LONG);
    assert!(harness.dismissed.is_empty() && !harness.scheduler.has_workers());
    assert_eq!((harness.complete_all(), &harness.dismissed[..]), (vec![(1, 0)], &[1][..]));
    harness.join(2, 1);
    assert_eq!(harness.in_flight, [(2, 1)]);
}

#[test]
fn drains_that_are_cut_short_never_count_against_a_task() {
    let mut harness = cluster(&[1]);
    harness.submit(0, None, LONG);
    for worker in 1..20 {
        harness.handle(Event::WorkerDraining(WorkerId(worker)));
        harness.lose(worker);
        harness.join(worker + 1, 1);
    }
    assert_eq!(harness.complete_all(), [(20, 0)]);
}

#[test]
fn a_straggler_gets_one_copy_and_the_slower_is_cancelled() {
    let mut harness = cluster(&[1, 1, 1]);
    harness.submit_many(0, 2, LONG);
    harness.wait(10);
    harness.report(2, 1, Ok(Bytes::new()));
    harness.wait(20);
    assert_eq!(harness.in_flight, [(1, 0)]);
    (0..2).for_each(|_| harness.wait(1));
    assert_eq!(harness.in_flight, [(1, 0), (2, 0)]);
    harness.report(2, 0, Ok(Bytes::new()));
    harness.complete_all();
    assert_eq!((harness.resolved.len(), harness.cancelled), (2, vec![(1, 0)]));
}

#[test]
fn a_task_is_not_judged_by_those_of_an_earlier_stage() {
    let mut harness = cluster(&[1, 1]);
    harness.round(4);
    harness.submit(0, None, LONG);
    harness.wait(1000);
    assert_eq!(harness.in_flight.len(), 1);
}

#[test]
fn wide_tasks_share_the_slots_that_would_idle() {
    for (tasks, granted) in [(1, &[4][..]), (2, &[3, 2]), (6, &[1; 5])] {
        let mut harness = cluster(&[5]);
        harness.submit_together(0, tasks, TaskRequest { slots: 4, ..TaskRequest::default() });
        assert_eq!(harness.granted, granted);
    }
}

#[test]
fn only_transient_failures_are_retried_and_not_for_ever() {
    for (failure, tries, kind) in [
        (Failure::input("bad"), 1, FailureKind::Input),
        (Failure::failed("bad"), 1, FailureKind::Failed),
        (Failure::transient("bad"), MAX_FAILURES, FailureKind::Failed),
    ] {
        let mut harness = cluster(&[1]);
        harness.submit(0, None, LONG);
        for _ in 0..tries {
            assert_eq!(harness.in_flight, [(1, 0)]);
            harness.report(1, 0, Err(failure.clone()));
        }
        assert_eq!(harness.only_failure().kind, kind);
    }
}

#[test]
fn ending_a_job_drops_its_tasks_and_tells_only_its_workers() {
    let mut harness = cluster(&[1, 1]);
    (0..3).for_each(|_| harness.submit(5, Some(0), LONG));
    harness.handle(Event::JobEnded(JobId(5)));
    assert_eq!(harness.told, [(1, 5)]);
    assert_eq!(harness.complete_all(), [(1, 0)]);
    assert_eq!(harness.resolved, []);
}
