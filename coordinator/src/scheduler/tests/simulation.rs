//! Random histories of joins, drains, crashes and failures, with late, repeated and stray messages.
//! None may lose, double or strand a task.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::*;

const STEPS: usize = 150;
const LIVE_JOBS: usize = 3;

#[test]
fn every_task_of_a_live_job_is_resolved_exactly_once() {
    let seeds = std::env::var("ARBORA_SIMULATION_SEEDS").map_or(500, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        assert!(std::panic::catch_unwind(|| simulate(seed)).is_ok(), "seed {seed}");
    }
}

fn simulate(seed: u64) {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut harness = Harness::default();
    let mut workers = 0_u64;
    let mut jobs: [u64; LIVE_JOBS] = std::array::from_fn(|job| job as u64);
    // The job of each task that is owed an outcome.
    let mut owed = BTreeMap::new();
    // Every flight that was ever picked, whose report may come again or long after its worker was lost.
    let mut echoes = vec![(0, 0)];
    // Calm histories leave slots idle for backups, and stormy ones make suspects.
    let submissions = random.random_range(35..65);

    for _ in 0..STEPS {
        let job = &mut jobs[random.random_range(0..LIVE_JOBS)];
        let some_worker = random.random_range(workers.saturating_sub(3)..=workers);
        match random.random_range(0..100) {
            0..7 => {
                workers += 1;
                match random.random_range(0..=3) {
                    0 => harness.join_gpu(workers, 4),
                    slots => harness.join(workers, slots),
                }
            }
            7..15 => {
                echoes.extend(harness.in_flight.iter().filter(|&&(holder, _)| holder == some_worker));
                harness.lose(some_worker);
            }
            15..17 => harness.handle(Event::WorkerDraining(WorkerId(some_worker))),
            17..19 => {
                harness.handle(Event::JobEnded(JobId(*job)));
                owed.retain(|_, owner| owner != job);
                // Otherwise it is resumed, under the same id.
                *job += LIVE_JOBS as u64 * random.random_range(0..2);
            }
            19..24 => {
                let (worker, task) = echoes[random.random_range(0..echoes.len())];
                harness.report(if random.random() { worker } else { some_worker }, task, Ok(Bytes::new()));
            }
            24..30 => harness.wait(random.random_range(0..10)),
            dice if dice < submissions => {
                let shard = random.random_bool(0.6).then(|| random.random_range(0..10));
                let (brief, slots) = (random.random_bool(0.5), random.random_range(1..=3));
                let count = random.random_range(1..=2);
                let lane =
                    (shard.is_none() && !brief).then(|| Lane { key: random.random_range(0..2), bytes: 1 });
                owed.extend((harness.submitted..).take(count).map(|task| (task, *job)));
                harness.submit_together(
                    *job,
                    count,
                    TaskRequest { spec: Bytes::new(), shard, brief, slots, lane },
                );
            }
            _ if harness.in_flight.is_empty() => {}
            dice => {
                let (worker, task) = harness.in_flight[random.random_range(0..harness.in_flight.len())];
                echoes.push((worker, task));
                let outcome = if dice > 91 { Err(Failure::transient("again")) } else { Ok(Bytes::new()) };
                harness.report(worker, task, outcome);
            }
        }
        settle(&mut harness, &mut owed);
    }

    harness.join(workers + 1, 1);
    harness.complete_all();
    settle(&mut harness, &mut owed);
    assert_eq!(owed, BTreeMap::new(), "tasks are stuck");
}

fn settle(harness: &mut Harness, owed: &mut BTreeMap<u64, u64>) {
    for (job, task, _) in harness.resolved.drain(..) {
        assert_eq!(owed.remove(&task), Some(job), "task {task} was not owed an outcome");
    }
    let status = harness.scheduler.describe();
    assert_eq!(status.running_tasks, harness.in_flight.len() as u64);
    let sent = harness.in_flight.iter().map(|(_, task)| task);
    let owed_and_sent: BTreeSet<_> = sent.filter(|task| owed.contains_key(task)).collect();
    assert_eq!(status.queued_tasks, (owed.len() - owed_and_sent.len()) as u64);
}
