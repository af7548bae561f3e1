//! What only the emulator can show: counts of the work done, and cards that are small, faulty or several.

use serde_json::Value;

use super::{assert_close, read_predictions, write_points};
use crate::harness::{Cluster, REMOTE, Scratch, wait_until};
use crate::samples::{png, stripes, waves};

const SMALL_CONVNET: &str = "[convnet]\ndense = [24, 12]\nprecision = 'f32'";

/// The emulator's counts for one command.
struct Report(Value);

impl Report {
    /// Runs `line` on the GPU.
    fn record(scratch: &Scratch, line: &str) -> Self {
        scratch.json(&format!("CUDA_EMULATOR_REPORT=report.json {line} --device cuda"));
        Self(serde_json::from_slice(&scratch.read("report.json")).unwrap())
    }

    fn get(&self, counter: &str) -> i64 {
        self.0[counter].as_i64().unwrap()
    }

    /// How much more of each of `counters` this run has than `base`, in total.
    fn count_over(&self, base: &Self, counters: &[&str]) -> i64 {
        counters.iter().map(|counter| self.get(counter) - base.get(counter)).sum()
    }
}

const LAUNCHES: &[&str] = &["direct_launches", "launches_in_graphs", "cublas_calls"];
const COPIES: &[&str] =
    &["host_to_device_copies", "device_to_host_copies", "device_to_device_copies", "memsets"];

/// A directory in which the GPU has been checked, so that later counts are those of the job alone.
fn create_checked_scratch() -> Scratch {
    let scratch = Scratch::new();
    write_points(&scratch, [10, 2], 2);
    scratch.json("kmeans points.npy --clusters 2 --device cuda");
    scratch
}

#[test]
#[ignore = "needs the CUDA emulator: run scripts/cuda test"]
fn the_startup_check_is_short_and_runs_once_for_each_card() {
    let scratch = Scratch::new();
    write_points(&scratch, [10, 2], 2);
    let [first, second, third] = [(); 3].map(|()| Report::record(&scratch, "kmeans points.npy --clusters 2"));
    assert!((50..=500).contains(&first.count_over(&second, LAUNCHES)));
    assert_eq!(third.count_over(&second, LAUNCHES), 0);
    let other_card = Report::record(&scratch, "CUDA_EMULATOR_DEVICES=2 kmeans points.npy --clusters 2");
    assert_eq!(other_card.count_over(&first, LAUNCHES), 0);
}

#[test]
#[ignore = "needs the CUDA emulator: run scripts/cuda test"]
fn a_card_that_fails_its_check_is_skipped_by_auto_and_refused_by_cuda() {
    let scratch = Scratch::new();
    write_points(&scratch, [10, 2], 2);
    // This card runs no kernel.
    let line = "CUDA_EMULATOR_MAX_EXECUTED_LAUNCHES=0 kmeans points.npy --clusters 2";
    let (_, stderr) = scratch.text(&format!("{line} --device auto"));
    assert!(
        stderr.contains("warning: cuda:0 failed its check") && stderr.contains("computing on cpu"),
        "{stderr}"
    );
    scratch.assert_fails(&format!("{line} --device cuda"), 2, &["cuda:0 failed its check", "--device cpu"]);
}

#[test]
#[ignore = "needs the CUDA emulator: run scripts/cuda test"]
fn a_training_step_is_at_most_20_kernels_in_a_graph() {
    let scratch = create_checked_scratch();
    scratch.write("waves.csv", waves(96, 1.0, 1));
    for (fold_count, settings) in
        [(2, "optimiser = 'nesterov' }"), (4, "optimiser = 'adam' }\naugmentation.shift = 0.1")]
    {
        // Half as large a batch doubles the steps of an epoch, and changes nothing else.
        let training_rows = 96 - 96 / fold_count;
        let record = |step_count: i64, epoch_count: i64| {
            let batch = training_rows / step_count;
            scratch.write(
                "recipe.toml",
                format!("{SMALL_CONVNET}\ntraining = {{ batch = {batch}, hold_out = 0.0, {settings}"),
            );
            Report::record(
                &scratch,
                &format!(
                    "cv waves.csv --model recipe.toml --folds {fold_count} --epochs {epoch_count} --head softmax"
                ),
            )
        };
        let (base, more_steps) = (record(3, 1), record(6, 1));
        assert!((3..=20 * 3).contains(&more_steps.count_over(&base, &["launches_in_graphs"])));
        for counters in
            [&["direct_launches", "cublas_calls"], COPIES, &["allocations"], &["synchronizations"]]
        {
            assert_eq!(more_steps.count_over(&base, counters), 0, "{counters:?}");
        }
    }
}

#[test]
#[ignore = "needs the CUDA emulator: run scripts/cuda test"]
fn an_epoch_synchronizes_at_most_twice_and_keeps_its_weights_on_the_device() {
    let scratch = create_checked_scratch();
    scratch.write("waves.csv", waves(120, 1.0, 1));
    scratch.write("recipe.toml", SMALL_CONVNET);
    let [base, longer] = [1, 3].map(|epochs| {
        Report::record(
            &scratch,
            &format!("cv waves.csv --model recipe.toml --folds 3 --epochs {epochs} --head softmax"),
        )
    });
    assert!((1..=2 * 2).contains(&longer.count_over(&base, &["synchronizations"])));
    assert_eq!(longer.count_over(&base, &["graph_instantiations"]), 0);
    assert!(longer.count_over(&base, &["device_to_host_bytes"]) < 2 * 2000);
}

#[test]
#[ignore = "needs the CUDA emulator: run scripts/cuda test"]
fn a_kmeans_round_is_at_most_3_kernels_and_reads_the_points_once() {
    let scratch = create_checked_scratch();
    for (column_count, cluster_count) in [(147, 30), (600, 64)] {
        let record = |row_count: usize| {
            write_points(&scratch, [row_count, column_count], cluster_count);
            Report::record(&scratch, "kmeans points.npy --init centroids.npy --rounds 1")
        };
        let report = record(640);
        let kernels = report.0["kernels"].as_object().unwrap();
        // The other two kernels run once, when a shard is loaded.
        let in_round = kernels
            .iter()
            .filter(|(name, _)| !["sum_column_offsets", "rescale_columns"].contains(&name.as_str()));
        assert!(
            (1..=3).contains(&in_round.map(|(_, kernel)| kernel["launches"].as_i64().unwrap()).sum::<i64>())
        );
        assert_eq!(report.get("cublas_calls"), 0);

        // The emulator counts requests, before any cache. Besides the points, each 16 rows request the centroids and
        // their norms, and each row requests at most one row of sums.
        let assignment = kernels.iter().find(|(name, _)| name.starts_with("assign_points")).unwrap().1;
        let centroid_values = cluster_count.next_multiple_of(32) * (column_count.next_multiple_of(8) + 8);
        let sum_values = if cluster_count > 32 { column_count + 1 } else { 0 };
        let point_bytes = assignment["global_bytes_read"].as_u64().unwrap() as usize
            - 4 * 640 * (centroid_values / 16 + sum_values);
        assert_eq!(point_bytes, 4 * 640 * column_count);
    }
}

#[test]
#[ignore = "needs the CUDA emulator: run scripts/cuda test"]
fn classifying_tiles_uploads_bytes_and_downloads_scores() {
    const SIDE: i64 = 24;
    let scratch = create_checked_scratch();
    stripes(&scratch, SIDE as usize, 4);
    scratch.json("train train --markers markers --head svm --out model --device cpu");
    let base = Report::record(&scratch, "predict model train");
    // Each directory is one batch.
    let more = Report::record(&scratch, "predict model train test");
    let tile_count =
        scratch.json("predict model test --device cpu")["predictions"].as_array().unwrap().len() as i64;
    assert!((1..=5).contains(&more.count_over(&base, LAUNCHES)));
    assert_eq!(more.count_over(&base, &["host_to_device_bytes"]), tile_count * SIDE * SIDE * 3);
    assert_eq!(more.count_over(&base, &["device_to_host_bytes"]), tile_count * 3 * 4);
}

#[test]
#[ignore = "needs the CUDA emulator: run scripts/cuda test"]
fn mapping_a_whole_block_fits_the_memory_of_one_slot() {
    let scratch = create_checked_scratch();
    stripes(&scratch, 90, 2);
    scratch.json("train train --markers markers --head svm --out model --device cpu");
    scratch.write("block.png", png(ndarray::Array3::from_elem((2048, 2048, 3), 0.5)));
    // The kernels are only counted. Unfolding this block's windows would take 30 GB.
    let report =
        Report::record(&scratch, "CUDA_EMULATOR_MAX_EXECUTED_LAUNCHES=0 map model block.png --out trees.csv");
    assert_eq!(report.0["kernels"]["correlate"]["launches"], 1);
    assert!(report.get("peak_bytes") < 256 << 20);
}

#[test]
#[ignore = "needs the CUDA emulator: run scripts/cuda test"]
fn two_gpus_and_a_cpu_worker_share_jobs() {
    let scratch = Scratch::new();
    scratch.write("waves.csv", waves(81, 3.0, 1));
    scratch.write("recipe.toml", SMALL_CONVNET);
    write_points(&scratch, [3000, 20], 7);
    let cluster = Cluster::start(&scratch, 0);
    let _workers = ["CUDA_EMULATOR_DEVICES=2 --device cuda", "--device cpu --slots 1"]
        .map(|options| scratch.serve(&format!("worker --access access/worker.toml {options}")));
    wait_until("the workers join", || cluster.tasks_done().len() == 3);
    for (line, key, tolerance) in [
        ("cv waves.csv --model recipe.toml --folds 5 --epochs 2 --head softmax", "results", 1e-9),
        ("kmeans points.npy --init centroids.npy --shard-rows 200", "centroids", 1e-4),
    ] {
        let [actual, expected] =
            [REMOTE, "--device cpu"].map(|location| scratch.json(&format!("{line} {location}")));
        assert_close(&actual[key], &expected[key], tolerance);
    }
    assert!(cluster.tasks_done().iter().all(|&count| count > 0), "{}", cluster.status());
}

#[test]
#[ignore = "needs the CUDA emulator: run scripts/cuda test"]
fn a_small_card_gives_the_results_of_a_large_one() {
    let scratch = create_checked_scratch();
    scratch.write("waves.csv", waves(40, 3.0, 1));
    scratch.write("recipe.toml", "[convnet]\ndense = [200, 12]");
    let line = "cv waves.csv --model recipe.toml --folds 8 --epochs 1 --head softmax";
    let large = Report::record(&scratch, &format!("{line} --predictions large"));
    let memory_mb = (large.get("peak_bytes") >> 20) / 2;
    let small =
        Report::record(&scratch, &format!("CUDA_EMULATOR_MEMORY_MB={memory_mb} {line} --predictions small"));
    assert!(small.get("graph_launches") > large.get("graph_launches"));
    assert_eq!(read_predictions(&scratch, "small"), read_predictions(&scratch, "large"));

    scratch.write("recipe.toml", "[convnet]\ndense = [16000, 12]");
    scratch.assert_fails(
        &format!("CUDA_EMULATOR_MEMORY_MB={memory_mb} {line} --device cuda"),
        1,
        &["out of memory", "--device cpu"],
    );
}
