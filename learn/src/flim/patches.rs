//! The patches around marked pixels, as the next layer would see them.

use std::collections::BTreeMap;

use arbora_kernels::SlidingWindow;
use ndarray::{Array2, Array4, ArrayRef3};

use super::{Extractor, LayerRecipe};
use crate::recipe::MAX_VALUES;
use crate::{Error, Result};

/// Marked pixels are taken a square of this side at a time, so that memory does not grow with the image.
const BLOCK: usize = 128;

impl Extractor {
    /// A row for each `[y, x]`: the patch that a layer made by `next` would convolve there.
    ///
    /// Marked images keep their resolution so that markers stay put: windows do not stride, and later ones
    /// dilate instead. Beyond its edges, the image repeats its outermost pixels.
    pub fn patches(
        &self,
        picture: &ArrayRef3<f32>,
        pixels: &[[usize; 2]],
        next: LayerRecipe,
    ) -> Result<Array2<f32>> {
        let mut spacing = 1;
        let mut dilated = |window: SlidingWindow| {
            let dilation = window.dilation.saturating_mul(spacing).min(MAX_VALUES);
            spacing = window.stride.saturating_mul(spacing);
            SlidingWindow { size: window.size, stride: 1, dilation }
        };
        let windows: Vec<_> = self
            .layers
            .iter()
            .map(|layer| [layer.recipe.window(), layer.recipe.pool_window()].map(&mut dilated))
            .collect();
        let patch = dilated(next.window());
        let reach = windows.iter().flatten().fold(patch.span(), |reach, window| reach + window.span() - 1);
        let bands = self.bands(picture.dim().2)?;
        let values = (reach + BLOCK).saturating_pow(2).saturating_mul(bands);
        if values > MAX_VALUES {
            return Err(Error::TooLarge { values, limit: MAX_VALUES });
        }

        let mut blocks = BTreeMap::<_, Vec<usize>>::new();
        for (row, pixel) in pixels.iter().enumerate() {
            blocks.entry(pixel.map(|at| at / BLOCK)).or_default().push(row);
        }
        let len = patch.size * patch.size * bands;
        // Undilated taps lie side by side, and are copied together.
        let run = if patch.dilation == 1 { patch.size * bands } else { bands };
        let mut patches = vec![0.0; pixels.len() * len];
        for rows in blocks.values() {
            let along = |axis: usize| rows.iter().map(move |&row| pixels[row][axis]);
            let first = [0, 1].map(|axis| along(axis).min().unwrap_or(0));
            let last = [0, 1].map(|axis| along(axis).max().unwrap_or(0));
            let mut map = self.prepare(surroundings(picture, first, last, reach))?;
            for (layer, &windows) in self.layers.iter().zip(&windows) {
                map = layer.apply(&self.kernels, map, windows, [0, 0])?;
            }
            let (width, map) = (map.dim(2)?, crate::download::<f32>(&map)?);
            let start = |tap: usize| (tap / patch.size * width + tap % patch.size) * patch.dilation * bands;
            let starts: Vec<_> = (0..patch.size * patch.size).step_by(run / bands).map(start).collect();
            for &row in rows {
                let corner = ((pixels[row][0] - first[0]) * width + pixels[row][1] - first[1]) * bands;
                for (target, start) in patches[row * len..].chunks_exact_mut(run).zip(&starts) {
                    target.copy_from_slice(&map[corner + start..][..run]);
                }
            }
        }
        Ok(Array2::from_shape_vec((pixels.len(), len), patches)?)
    }
}

/// The pixels that windows of side `reach`, centred from `first` to `last`, cover.
fn surroundings(picture: &ArrayRef3<f32>, first: [usize; 2], last: [usize; 2], reach: usize) -> Array4<f32> {
    let source = |axis: usize, at: usize| {
        (first[axis] + at).saturating_sub((reach - 1) / 2).min(picture.shape()[axis] - 1)
    };
    let shape = (1, last[0] - first[0] + reach, last[1] - first[1] + reach, picture.dim().2);
    Array4::from_shape_fn(shape, |(_, y, x, band)| picture[(source(0, y), source(1, x), band)])
}
