//! Synthetic leaves, each as the distance from its centre to its outline.

use std::f32::consts::TAU;
use std::path::Path;

use arbora_formats::encode_csv;
use arbora_learn::Seed;
use arbora_tasks::Result;
use rand::{Rng, RngExt};

const POINTS: usize = 96;
const LEAVES_OF_A_SHAPE: usize = 50;

struct Shape {
    name: &'static str,
    elongation: f32,
    lobes: f32,
    lobe_depth: f32,
}

const SHAPES: [Shape; 5] = [
    Shape { name: "round", elongation: 0.1, lobes: 1.0, lobe_depth: 0.05 },
    Shape { name: "oval", elongation: 0.25, lobes: 1.0, lobe_depth: 0.08 },
    Shape { name: "toothed", elongation: 0.2, lobes: 17.0, lobe_depth: 0.03 },
    Shape { name: "lobed", elongation: 0.3, lobes: 9.0, lobe_depth: 0.1 },
    Shape { name: "palmate", elongation: 0.05, lobes: 5.0, lobe_depth: 0.2 },
];

pub fn write(path: &Path) -> Result<()> {
    let mut rng = Seed(0).named("leaves").rng();
    let header: Vec<_> =
        ["species".to_owned()].into_iter().chain((0..POINTS).map(|point| format!("r{point}"))).collect();
    let leaves = SHAPES.iter().cycle().take(SHAPES.len() * LEAVES_OF_A_SHAPE);
    crate::delivery::save(path, &encode_csv(&header, leaves.map(|shape| leaf(shape, &mut rng)))?)
}

fn leaf(shape: &Shape, rng: &mut impl Rng) -> Vec<String> {
    let (size, turn) = (rng.random_range(0.9..1.1), rng.random_range(-0.06..0.06));
    let (elongation, depth) =
        (shape.elongation + rng.random_range(-0.08..0.08), shape.lobe_depth * rng.random_range(0.6..1.4));
    let radii = (0..POINTS).map(|point| {
        let angle = TAU * point as f32 / POINTS as f32 + turn;
        let radius = 1.0 + elongation * (2.0 * angle).cos() + depth * (shape.lobes * angle).cos();
        format!("{:.4}", size * radius + rng.random_range(-0.02..0.02))
    });
    [shape.name.to_owned()].into_iter().chain(radii).collect()
}
