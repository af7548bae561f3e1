//! What needs no GPU: `--device plain` runs the reference operations, with a GPU's lanes and scheduling.

use serde_json::Value;

use crate::harness::{Cluster, REMOTE, Scratch, wait_until};
use crate::samples::{TWO_LAYERS, stripes, waves};

/// The largest difference between the numbers of two like documents.
pub fn get_max_difference(actual: &Value, expected: &Value) -> f64 {
    match (actual, expected) {
        (Value::Number(_), _) => (actual.as_f64().unwrap() - expected.as_f64().unwrap()).abs(),
        (Value::Array(items), _) => (0..items.len())
            .map(|index| get_max_difference(&actual[index], &expected[index]))
            .fold(0.0, f64::max),
        (Value::Object(fields), _) => {
            fields.keys().map(|key| get_max_difference(&actual[key], &expected[key])).fold(0.0, f64::max)
        }
        _ => f64::from(actual != expected),
    }
}

#[test]
fn unequal_folds_train_together_and_each_gets_its_own_result() {
    let scratch = Scratch::new();
    // Five folds of 81 rows train on 64 or 65, so some take a step more than others.
    scratch.write("waves.csv", waves(81, 3.0, 1));
    scratch.write(
        "small.toml",
        "[convnet]\ndense = [24, 12]\nprecision = 'f32'\ntraining.hold_out = 0.0\ntraining.batch = 21",
    );
    let cv = "cv waves.csv --model small.toml --folds 5 --repeats 2 --epochs 4 --head softmax";
    let alone = &scratch.json(&format!("{cv} --device cpu"))["results"];
    assert!(alone[0]["accuracy"]["std"].as_f64().unwrap() > 0.05, "{alone}");

    let cluster = Cluster::start(&scratch, 0);
    let job = scratch.start(&format!("{cv} {REMOTE}"));
    wait_until("the folds are queued", || cluster.status()["queued_tasks"] == 10);
    let _worker = scratch.serve("worker --access access/worker.toml --device plain --log-level debug");
    assert!(get_max_difference(&job.json()["results"], alone) < 1e-9);
    assert_eq!(scratch.log().matches("lanes=10").count(), 10);
}

#[test]
fn images_and_flim1d_get_the_scores_of_the_cpu() {
    let scratch = Scratch::new();
    stripes(&scratch, 24, 6);
    scratch.write("two.toml", TWO_LAYERS);
    scratch.write("waves.csv", waves(18, 0.5, 1));
    for (training, test) in
        [("train --markers markers --model two.toml", "test"), ("waves.csv --model flim1d", "waves.csv")]
    {
        scratch.json(&format!("train {training} --out model --device plain"));
        let [plain, cpu] =
            ["plain", "cpu"].map(|device| scratch.json(&format!("predict model {test} --device {device}")));
        assert_eq!(cpu["accuracy"], 1.0);
        assert!(get_max_difference(&plain["predictions"], &cpu["predictions"]) < 0.01, "{training}");
    }
}

#[test]
fn a_missing_gpu_is_named_and_auto_says_what_it_chose() {
    let scratch = Scratch::new();
    scratch.write("waves.csv", waves(12, 0.5, 1));
    let missing = if cfg!(feature = "cuda") { "GPU" } else { "`cuda` feature" };
    scratch.assert_fails("cv waves.csv --folds 2 --device cuda:99", 2, &[missing, "--device cpu"]);
    scratch.assert_fails("cv waves.csv --device cuda:first", 2, &["cuda:N"]);
    assert!(scratch.text("cv waves.csv --folds 2 --epochs 1 --device auto").1.contains("computing on c"));
}
