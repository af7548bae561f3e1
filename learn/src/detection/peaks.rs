//! From strengths to trees. Both steps look only nearby, so neither depends on how a raster is cut up.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::matching::{Index, Place};

/// A block of a lattice's cells.
pub struct Field {
    pub first: [isize; 2],
    /// NaN where nothing was imaged.
    pub strengths: Array2<f32>,
    pub classes: Array2<u32>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Peak {
    pub cell: [isize; 2],
    pub strength: f32,
    pub class: u32,
}

impl Field {
    /// Cells above `least` that beat their eight neighbours. The outermost cells serve only as neighbours.
    pub fn peaks(&self, least: f32) -> Vec<Peak> {
        let (height, width) = self.strengths.dim();
        let is_peak = |&((row, column), &strength): &((usize, usize), &f32)| {
            let rival = |at: usize| self.strengths[(row + at / 3 - 1, column + at % 3 - 1)];
            // Of equals, the first in reading order wins.
            let beats = |at: usize| if at < 4 { rival(at) >= strength } else { rival(at) > strength };
            strength > least
                && (1..height - 1).contains(&row)
                && (1..width - 1).contains(&column)
                && !(0..9).any(beats)
        };
        let peak = |((row, column), &strength): ((usize, usize), &f32)| Peak {
            cell: [self.first[0] + column as isize, self.first[1] + row as isize],
            strength,
            class: self.classes[(row, column)],
        };
        self.strengths.indexed_iter().filter(is_peak).map(peak).collect()
    }
}

/// For each peak, whether none within `spacing` is stronger. Of equals, the earlier one wins.
pub fn unrivalled(peaks: &[(Place, f32)], spacing: f64) -> Vec<bool> {
    let index = Index::of(peaks.iter().map(|&(place, _)| place));
    let stands = |(own, &(place, strength)): (usize, &(Place, f32))| {
        index.near(place, spacing).all(|rival| (peaks[rival].1, own) <= (strength, rival))
    };
    peaks.iter().enumerate().map(stands).collect()
}
