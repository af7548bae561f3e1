//! The CUDA build, on a GPU or under an emulator. `scripts/cuda test` runs these.

mod agreement;
mod emulated;

use arbora_learn::{Coverage, Gpu};
use serde_json::Value;

use crate::devices::get_max_difference;
use crate::harness::Scratch;

#[test]
#[ignore = "needs a GPU: run scripts/cuda test"]
fn kernels_match_the_reference() {
    let outcome = Gpu::open(0).and_then(|gpu| gpu.check(Coverage::Exhaustive));
    assert_eq!(outcome.map_err(|cause| cause.to_string()), Ok(()));
}

/// Returns the JSON of `line` on the GPU and on the CPU.
#[track_caller]
fn run_on_both(scratch: &Scratch, line: &str) -> [Value; 2] {
    ["cuda", "cpu"].map(|device| scratch.json(&format!("{line} --device {device}")))
}

#[track_caller]
fn assert_close(actual: &Value, expected: &Value, tolerance: f64) {
    assert!(!expected.is_null());
    let difference = get_max_difference(actual, expected).max(get_max_difference(expected, actual));
    assert!(difference <= tolerance, "they differ by {difference}:\n{actual}\n{expected}");
}

/// Writes `points.npy`, which has a grid of well-separated clusters, and `centroids.npy`, its first `cluster_count` rows.
fn write_points(scratch: &Scratch, [row_count, column_count]: [usize; 2], cluster_count: usize) {
    let points = ndarray::Array2::from_shape_fn((row_count, column_count), |(row, column)| {
        ((row % cluster_count * (column + 3)) % 67) as f32 - 33.0
            + ((row * column_count + column) as f32).sin()
    });
    scratch.write("points.npy", arbora_formats::encode_npy(points.view()).unwrap());
    scratch.write(
        "centroids.npy",
        arbora_formats::encode_npy(points.slice(ndarray::s![..cluster_count, ..])).unwrap(),
    );
}

/// What `cv waves.csv --predictions DIRECTORY` saved for its one method.
fn read_predictions(scratch: &Scratch, directory: &str) -> String {
    let method = std::fs::read_dir(scratch.path(directory)).unwrap().next().unwrap().unwrap();
    std::fs::read_to_string(method.path().join("waves.csv")).unwrap()
}
