//! Finding trees: a model of windows that slides over a raster, and how to learn one from clicked trees.
//!
//! A [`Slider`] gives each window of a [`Lattice`] a strength, and the [`Field::peaks`] that have no stronger
//! one nearby are trees. A detector is learned on a [`Terrain`]: [`learn_filters`], fit a [`Member`] for
//! each fold of the ground, [`calibrate`] on what each found on its own fold, and [`join`] them.

mod calibration;
mod filters;
mod matching;
mod member;
mod peaks;
mod slider;
mod terrain;
#[cfg(test)]
mod tests;
mod windows;

pub use calibration::{Calibration, calibrate};
pub use filters::{Marked, learn_filters};
pub use matching::{Place, Tally, matches};
pub use member::{Member, Sighting, join};
pub use peaks::{Field, Peak, unrivalled};
use serde::{Deserialize, Serialize};
pub use slider::{Lattice, Slider, score_of, strength_of};
pub use terrain::{FOLDS, Label, Piece, Terrain};

use crate::flim::{Augmentation, Conv, LayerRecipe, Recipe};
use crate::recipe::within;
use crate::{Head, Result};

/// A detector's first class.
pub const BACKGROUND: &str = "background";
pub const PALM_CROWN_METRES: f64 = 6.0;

/// About how many of a detector's pixels a crown spans, and how many crowns its window does.
const CROWN_PIXELS: f64 = 32.0;
const WINDOW: f64 = 1.25;
const LEAST_CROWN_PIXELS: f64 = 20.0;
/// In crowns: how near two trees can stand, and how far from its label a tree still counts as found.
const SPACING: f64 = 0.5;
const TOLERANCE: f64 = 2.5 / PALM_CROWN_METRES;

/// What a model knows of the ground. Model files hold this, so a change to it is a change of format.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ground {
    /// The side of one of the model's pixels.
    pub pixel_metres: f64,
    /// The side of a pixel of the imagery that it learned from.
    pub imagery_metres: f64,
    pub detector: Option<Detector>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Detector {
    pub crown_metres: f64,
    pub threshold: f32,
    pub expected_f1: f64,
}

impl Ground {
    pub fn of_images(pixel_metres: f64) -> Self {
        Self { pixel_metres, imagery_metres: pixel_metres, detector: None }
    }

    /// The pixel size for crowns of this size. It is a whole number of the imagery's pixels where it can be.
    pub fn for_crowns(crown_metres: f64, imagery_metres: f64) -> Self {
        let wanted = crown_metres / CROWN_PIXELS;
        let pixels = wanted / imagery_metres;
        // Enlarging coarse imagery adds no detail, so it is done only as far as the layers need room.
        let enlarged = imagery_metres.min(crown_metres / LEAST_CROWN_PIXELS);
        let pixel_metres = if pixels < 1.0 { enlarged } else { pixels.round() * imagery_metres };
        Self { pixel_metres, imagery_metres, detector: None }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let crown = self.detector.map(|detector| detector.crown_metres);
        let mut lengths = [self.pixel_metres, self.imagery_metres].into_iter().chain(crown);
        lengths.try_for_each(|metres| within("a length on the ground", metres, 1e-6..=1e6))
    }
}

/// The side of a detector's window, which is even.
pub fn window_for(crown_pixels: f64) -> usize {
    2 * (crown_pixels * WINDOW / 2.0).round() as usize
}

/// A detector's settings.
pub fn recipe() -> Recipe {
    let layer = LayerRecipe { filters: 32, kernel: 5, pool: 2, pool_stride: 2, ..LayerRecipe::default() };
    let augmentation = Augmentation { colour: 0.2, ..Augmentation::default() };
    let conv = Conv { filters: 16, kernel: 3, least_images_seen: 24_000, augmentation, ..Conv::default() };
    Recipe { head: Head::Conv, layers: vec![layer], conv, ..Recipe::default() }
}
