//! What only the pixels can tell: a raster's sums, its brightness, and whether its alpha is alpha.

use super::{Band, Raster, Samples};
use crate::Result;
use crate::error::Locate;

/// A survey decodes this many strips or tiles, spread over the raster, and keeps this many pixels of each.
const SURVEYED_CHUNKS: usize = 24;
const SURVEYED_PIXELS: usize = 2048;

pub struct Statistics {
    /// Over all pixels, valid or not.
    pub band_means: Vec<f64>,
    /// By the file's own mask, alpha or nodata value.
    pub valid_pixels: u64,
}

/// What marks a pixel as empty, in a file without a mask.
#[derive(Clone, Copy)]
pub(super) enum Emptiness {
    Alpha(usize),
    Nodata(f64),
    Never,
}

impl Emptiness {
    pub fn is_valid(self, pixel: &[f64], mask: Option<u8>) -> bool {
        match (mask, self) {
            (Some(mask), _) => mask != 0,
            (_, Self::Alpha(band)) => pixel[band] > 0.0,
            // A tag's decimals need not be exactly those of a 32-bit sample.
            (_, Self::Nodata(nodata)) => {
                pixel.iter().any(|&value| value as f32 != nodata as f32 && !value.is_nan())
            }
            (_, Self::Never) => true,
        }
    }
}

impl Raster {
    /// `alphas` are the kinds of band that count as transparency.
    pub(super) fn emptiness(&self, alphas: &[Band]) -> Emptiness {
        let alpha = self.layout.bands.iter().position(|band| alphas.contains(band)).map(Emptiness::Alpha);
        alpha.or(self.layout.nodata.map(Emptiness::Nodata)).unwrap_or(Emptiness::Never)
    }

    /// Reads the whole raster.
    pub fn statistics(&self) -> Result<Statistics> {
        let (level, bands) = (&self.levels[0], self.layout.bands.len());
        let emptiness = self.emptiness(&[Band::Alpha, Band::FalseAlpha]);
        let (mut sums, mut valid_pixels, mut values) = (vec![0.0; bands], 0, Vec::new());
        for index in 0..level.chunk_count() {
            if !level.is_stored(index) {
                let (pixels, fill) = (level.window_of(index).area(), self.layout.nodata.unwrap_or(0.0));
                sums.iter_mut().for_each(|sum| *sum += fill * pixels as f64);
                valid_pixels += if matches!(emptiness, Emptiness::Never) { pixels as u64 } else { 0 };
                continue;
            }
            for (row, mask) in level.decode(index).at(&self.name)?.rows() {
                self.layout.samples.decode(row, &mut values);
                for (x, pixel) in values.chunks_exact(bands).enumerate() {
                    sums.iter_mut().zip(pixel).for_each(|(sum, value)| *sum += value);
                    valid_pixels += u64::from(emptiness.is_valid(pixel, mask.map(|mask| mask[x])));
                }
            }
        }
        let pixels = level.size[0] as f64 * level.size[1] as f64;
        Ok(Statistics { band_means: sums.into_iter().map(|sum| sum / pixels).collect(), valid_pixels })
    }

    pub(super) fn survey(&mut self) -> Result<()> {
        let alpha = self.layout.bands.iter().position(|&band| band == Band::Alpha);
        if alpha.is_none() && self.layout.samples == Samples::Uint8 {
            return Ok(());
        }
        let (values, bands) = (self.surveyed_pixels()?, self.layout.bands.len());
        let pixels = || values.chunks_exact(bands);
        if let Some(alpha) = alpha {
            let opaque = pixels().fold(0.0, |most, pixel| pixel[alpha].max(most));
            let above = |share: f64| pixels().filter(|pixel| pixel[alpha] > share * opaque).count();
            if 2 * above(0.9) < above(0.1) {
                self.layout.bands[alpha] = Band::FalseAlpha;
            }
        }
        let (shown, full) = (self.layout.picture_bands(), self.layout.samples.full_range());
        let mut lit: Vec<f64> = pixels().flat_map(|pixel| shown.iter().map(|&band| pixel[band])).collect();
        lit.retain(|&value| value > 0.0 && value.is_finite() && Some(value) != self.layout.nodata);
        lit.sort_unstable_by(f64::total_cmp);
        let peak = lit.get(lit.len() - lit.len() / 1000 - usize::from(!lit.is_empty())).copied();
        let is_odd =
            |peak: &f64| self.layout.samples != Samples::Uint8 && !(full / 4.0..=full * 1.5).contains(peak);
        self.layout.peak = peak.filter(is_odd);
        Ok(())
    }

    fn surveyed_pixels(&self) -> Result<Vec<f64>> {
        let (level, bands) = (&self.levels[0], self.layout.bands.len());
        let stored: Vec<_> = (0..level.chunk_count()).filter(|&index| level.is_stored(index)).collect();
        let step = stored.len().div_ceil(SURVEYED_CHUNKS).max(1);
        let (mut surveyed, mut values) = (Vec::new(), Vec::new());
        for &index in stored.iter().skip(step / 2).step_by(step) {
            // Damage is for whoever needs that chunk to report.
            let chunk = match level.decode(index) {
                Err(error) if error.io_cause().is_none() => continue,
                chunk => chunk?,
            };
            let step = (chunk.window.area() / SURVEYED_PIXELS).isqrt().max(1);
            for (row, _) in chunk.rows().step_by(step) {
                self.layout.samples.decode(row, &mut values);
                surveyed.extend(values.chunks_exact(bands).step_by(step).flatten());
            }
        }
        Ok(surveyed)
    }
}
