//! Small, seeded inputs.

use arbora_formats::{Mark, MarkerFile, Picture, encode_markers, encode_png};
use arbora_learn::Seed;
use ndarray::Array3;
use rand::RngExt;

use crate::harness::Scratch;

pub const TWO_LAYERS: &str = "
[[flim.layers]]
filters = 12
kernel = 5
pool_stride = 2

[[flim.layers]]
filters = 9
kernel = 3
pool = 2
pool_stride = 2
";

/// A table of noisy waves, whose frequency is their class.
pub fn waves(rows: usize, noise: f32, seed: u64) -> String {
    let mut rng = Seed(seed).rng();
    let row = |row: usize| {
        let values = (0..40)
            .map(|at| (at as f32 * (1 + row % 3) as f32 / 5.0).sin() + rng.random_range(-noise..noise));
        format!(
            "{},{}\n",
            ["slow", "even", "fast"][row % 3],
            values.map(|value| value.to_string()).collect::<Vec<_>>().join(",")
        )
    };
    (0..rows).map(row).collect()
}

pub fn png(pixels: Array3<f32>) -> Vec<u8> {
    encode_png(&Picture { pixels }).unwrap()
}

/// Marks the pixels of a square in the middle of an image.
pub fn square_of_marks(side: u32, marked_side: u32, label: i32) -> String {
    let along = (side - marked_side) / 2..(side + marked_side) / 2;
    let marks = along.clone().flat_map(|y| along.clone().map(move |x| Mark { x, y, stroke: 1, label }));
    encode_markers(&MarkerFile { width: side, height: side, marks: marks.collect() })
}

/// `train/` and `test/` with three classes of noisy stripes, and `markers/` on one training image of each.
pub fn stripes(scratch: &Scratch, side: usize, train_of_a_class: usize) {
    let mut rng = Seed(1).rng();
    for (label, (class, [down, right])) in
        (1..).zip([("level", [1, 0]), ("upright", [0, 1]), ("slanted", [1, 1])])
    {
        for (part, count) in [("train", train_of_a_class), ("test", 10)] {
            for number in 0..count {
                let phase = rng.random_range(0.0..6.0);
                let pixel = |(y, x, _)| {
                    0.5 + 0.3 * ((y * down + x * right) as f32 + phase).sin() + rng.random_range(-0.2..0.2)
                };
                scratch.write(
                    &format!("{part}/{class}/{part}_{class}{number}.png"),
                    png(Array3::from_shape_fn((side, side, 3), pixel)),
                );
            }
        }
        scratch.write(
            &format!("markers/train_{class}0.txt"),
            square_of_marks(side as u32, side as u32 - 4, label),
        );
    }
}
