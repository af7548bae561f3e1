//! What probes, metrics and logs say of a fault.

use super::servers::http;
use super::*;
use crate::harness::free_address;

#[test]
fn a_lost_worker_shows_in_metrics_and_logs() {
    let scratch = scratch();
    let [address, coordinator, worker] = [(); 3].map(|()| free_address());
    scratch.json(&format!("access --address {address} --out access"));
    let serve = |line: &str, monitor: &str| {
        scratch.serve(&format!("{line} --monitor {monitor} --log-format json --log-level debug"))
    };
    let get = |monitor: &str, page: &str| http(monitor, &format!("GET /{page}"), "");

    let first = serve(WORKER, &worker);
    wait_until("the worker is alive", || get(&worker, "healthz").contains("200 OK"));
    assert!(get(&worker, "readyz").contains("503"));
    let _coordinator = serve("coordinator --access access/coordinator.toml --store store", &coordinator);
    wait_until("both are ready", || {
        [&coordinator, &worker].iter().all(|it| get(it, "readyz").contains("200"))
    });
    assert!(get(&worker, "metrics").contains("\narbora_worker_slots 1\n"));

    let trial = Trial::halfway(&scratch, Work::Cv, &first);
    let job = trial.job.clone();
    drop(first);
    let _second = serve(WORKER, &free_address());
    trial.assert_undisturbed();

    let metrics = get(&coordinator, "metrics");
    let folds = format!("arbora_task_seconds_count {FOLDS}");
    let retried = r#"arbora_task_retries_total{cause="lost_worker"} 1"#;
    for line in ["arbora_leader 1", "arbora_slots 1", r#"arbora_jobs{state="finished"} 1"#, retried, &folds] {
        assert!(metrics.lines().any(|found| found == line), "{line} is not in {metrics}");
    }

    let log: Vec<Value> = scratch.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let tasks_of = |message: &str| {
        let lines = log.iter().filter(|line| line["message"] == message && line["job"] == job);
        lines.map(|line| line["task"].as_u64().unwrap()).collect::<Vec<_>>()
    };
    assert!(tasks_of("finished a task").contains(&tasks_of("a task runs again")[0]));
    assert!(!scratch.log().contains("PRIVATE KEY"));
}
