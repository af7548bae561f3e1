//! Windows of a terrain, each turned, mirrored, scaled and tinted anew.

use std::f32::consts::{FRAC_PI_2, TAU};

use ndarray::Array4;
use rand::RngExt;

use super::terrain::{Spot, Terrain};
use crate::flim::ImageDataset;
use crate::{Result, Seed};

/// The shares of windows that keep to the grid, and that an edge cuts.
const SHARP_SHARE: f64 = 0.3;
const CUT_SHARE: f64 = 0.1;
const MOST_SCALE: f32 = 1.2;
const MOST_HAZE: f32 = 0.12;
const MOST_CAST: f32 = 0.12;

pub(super) struct Windows<'a> {
    pub terrain: &'a Terrain,
    pub spots: Vec<Spot>,
    pub seed: Seed,
}

impl Windows<'_> {
    #[inline(always)]
    fn draw(&self, row: usize, bands: usize, window: &mut [f32]) {
        let (Spot { piece, pixel }, mut rng) = (self.spots[row], self.seed.numbered(row).rng());
        let (piece, side) = (&self.terrain.pieces[piece], self.terrain.lattice.window[0]);
        let ((height, width, _), pixels) = (piece.pixels.dim(), piece.pixels.as_slice().unwrap_or_default());
        let mut centre = [0, 1].map(|axis| (pixel[axis] - piece.corner[axis] as f64) as f32);
        // Blending pixels blurs them, so some windows keep to the grid and are as sharp as a map's.
        let (angle, scale) = if rng.random_bool(SHARP_SHARE) {
            centre = centre.map(f32::round);
            (FRAC_PI_2 * rng.random_range(0..4) as f32, 1.0)
        } else {
            (rng.random_range(0.0..TAU), MOST_SCALE.powf(rng.random_range(-1.0..1.0)))
        };
        let ((sin, cos), mirror) = (angle.sin_cos(), if rng.random() { scale } else { -scale });
        let (across, down) = ([mirror * cos, mirror * sin], [-scale * sin, scale * cos]);
        let offset = |at: usize| at as f32 + 0.5 - side as f32 / 2.0;
        for (y, line) in window.chunks_exact_mut(side * bands).enumerate() {
            let middle = [0, 1].map(|axis| centre[axis] - 0.5 + offset(y) * down[axis]);
            for (x, blend) in line.chunks_exact_mut(bands).enumerate() {
                let [u, v] = [0, 1].map(|axis| middle[axis] + offset(x) * across[axis]);
                let (left, top) = ((u as u32 as usize).min(width - 2), (v as u32 as usize).min(height - 2));
                let (right_share, lower_share) = (u - left as f32, v - top as f32);
                let [upper, lower] =
                    [top, top + 1].map(|y| &pixels[(y * width + left) * bands..][..2 * bands]);
                for (band, blend) in blend.iter_mut().enumerate() {
                    let [upper, lower] = [upper, lower]
                        .map(|pair| pair[band] + right_share * (pair[bands + band] - pair[band]));
                    *blend = upper + lower_share * (lower - upper);
                }
            }
        }
        // Another flight has another haze and white balance.
        let haze = rng.random_range(-MOST_HAZE..MOST_HAZE);
        for band in 0..bands {
            let (gain, lift) =
                (rng.random_range(-MOST_CAST..MOST_CAST), rng.random_range(-0.5..0.5) * MOST_HAZE);
            for pixel in window.chunks_exact_mut(bands) {
                pixel[band] = (pixel[band] * (1.0 + gain - haze) + haze + lift).clamp(0.0, 1.0);
            }
        }
        // The raster's edge may cut through any window.
        if rng.random_bool(CUT_SHARE) {
            let (depth, edge) = (rng.random_range(1..side / 2), rng.random_range(0..4));
            for (at, pixel) in window.chunks_exact_mut(bands).enumerate() {
                let along = if edge < 2 { at % side } else { at / side };
                if (if edge % 2 == 0 { along } else { side - 1 - along }) < depth {
                    pixel.fill(0.0);
                }
            }
        }
    }
}

impl ImageDataset for Windows<'_> {
    fn shape(&self) -> [usize; 4] {
        let (side, first) = (self.terrain.lattice.window[0], self.terrain.pieces.first());
        [self.spots.len(), side, side, first.map_or(1, |piece| piece.pixels.dim().2)]
    }

    fn read(&self, rows: &[usize]) -> Result<Array4<f32>> {
        let [_, side, _, bands] = self.shape();
        let mut values = vec![0.0; rows.len() * side * side * bands];
        for (window, &row) in values.chunks_exact_mut(side * side * bands).zip(rows) {
            match bands {
                // A known number of bands lets the compiler unroll the loops over them.
                3 => self.draw(row, 3, window),
                _ => self.draw(row, bands, window),
            }
        }
        Ok(Array4::from_shape_vec((rows.len(), side, side, bands), values)?)
    }
}
