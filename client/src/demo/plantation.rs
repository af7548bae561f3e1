//! Synthetic tiles of a plantation seen from above, with a palm in the middle or without, and markers on four.

use std::f32::consts::TAU;
use std::path::Path;

use arbora_formats::{Mark, MarkerFile, Picture, encode_markers, encode_png};
use arbora_learn::Seed;
use arbora_tasks::Result;
use ndarray::Array3;
use rand::{Rng, RngExt};

use crate::delivery::save;

const SIDE: usize = 64;
const MIDDLE: f32 = SIDE as f32 / 2.0;
const TILES_OF_A_CLASS: usize = 60;
const MARKED_OF_A_CLASS: usize = 2;

/// A crown: ragged and round for a bush, or a star of fronds for a palm.
pub struct Crown {
    pub centre: [f32; 2],
    radius: f32,
    turn: f32,
    pub is_palm: bool,
}

impl Crown {
    pub fn near(centre: [f32; 2], scatter: f32, is_palm: bool, rng: &mut impl Rng) -> Self {
        let centre = centre.map(|at| at + rng.random_range(-scatter..scatter));
        Self { centre, radius: rng.random_range(16.0..26.0), turn: rng.random_range(0.0..TAU), is_palm }
    }

    pub fn colour_at(&self, y: usize, x: usize) -> Option<[f32; 3]> {
        let (down, right) = (y as f32 - self.centre[0], x as f32 - self.centre[1]);
        let (reach, angle) = (down.hypot(right) / self.radius, down.atan2(right) + self.turn);
        if self.is_palm {
            let frond = (11.0 * angle).cos();
            (reach < 0.65 + 0.35 * frond)
                .then(|| [0.3, 0.46, 0.17].map(|band| band * (1.1 + 0.3 * frond - 0.3 * reach)))
        } else {
            (reach < 0.7 + 0.08 * (3.0 * angle).cos())
                .then(|| [0.2, 0.38, 0.17].map(|band| band * (1.2 - 0.5 * reach)))
        }
    }
}

fn tile(has_palm: bool, rng: &mut impl Rng) -> Picture {
    let bushes = (0..2).map(|_| Crown::near([MIDDLE; 2], MIDDLE, false, rng));
    let mut crowns: Vec<_> = bushes.collect();
    crowns.extend(has_palm.then(|| Crown::near([MIDDLE; 2], 5.0, true, rng)));
    let (ground, light) = ([rng.random_range(0.35..0.55), 0.42, 0.27], rng.random_range(0.8..1.2));
    let pixels = Array3::from_shape_fn((SIDE, SIDE, 3), |(y, x, band)| {
        let colour = crowns.iter().rev().find_map(|crown| crown.colour_at(y, x)).unwrap_or(ground);
        colour[band] * light + rng.random_range(-0.04..0.04)
    });
    Picture { pixels }
}

/// Two strokes that cross in the middle.
fn cross(label: i32) -> MarkerFile {
    let (side, middle) = (SIDE as u32, SIDE as u32 / 2);
    let stroke = (middle - 16..middle + 16)
        .flat_map(|along| (middle - 1..=middle + 1).map(move |across| (along, across)));
    let marks = stroke.flat_map(|(along, across)| {
        [Mark { x: along, y: across, stroke: 1, label }, Mark { x: across, y: along, stroke: 2, label }]
    });
    MarkerFile { width: side, height: side, marks: marks.collect() }
}

pub fn write(folder: &Path) -> Result<()> {
    let mut rng = Seed(0).named("plantation").rng();
    for (label, class) in [(1, "other"), (2, "palm")] {
        for part in ["train", "test"] {
            for number in 0..TILES_OF_A_CLASS {
                let (stem, png) =
                    (format!("{class}_{number:02}"), encode_png(&tile(class == "palm", &mut rng))?);
                save(&folder.join(format!("tiles/{part}/{class}/{stem}.png")), &png)?;
                if part == "train" && number < MARKED_OF_A_CLASS {
                    save(&folder.join(format!("markers/{stem}.png")), &png)?;
                    save(
                        &folder.join(format!("markers/{stem}.txt")),
                        encode_markers(&cross(label)).as_bytes(),
                    )?;
                }
            }
        }
    }
    Ok(())
}
