//! A raster as a model, or a screen, wants it: some of its bands, at another pixel size.

use std::collections::VecDeque;

use geo::Coord;
use serde::{Deserialize, Serialize};

use super::level::{Chunk, Level};
use super::patch::Shades;
use super::survey::Emptiness;
use super::{Band, Layout, Patch, Raster, Samples, Window};
use crate::error::{Locate, malformed};
use crate::{Frame, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct View {
    pub bands: Vec<usize>,
    /// The sample value that reads as 1.
    pub white: f64,
    /// How many of the raster's pixels one of the view's spans, across and down.
    pub scale: [f64; 2],
}

impl View {
    /// For the eye: in colour or grey, and `zoom` times coarser than the raster.
    pub fn picture(layout: &Layout, zoom: f64) -> Self {
        let mut bands = layout.picture_bands();
        bands.truncate(if bands.len() >= 3 { 3 } else { 1 });
        Self { bands, white: layout.peak.unwrap_or(layout.samples.full_range()), scale: [zoom; 2] }
    }

    /// The view's own grid, on a raster that has `frame`.
    pub fn frame(&self, frame: &Frame) -> Frame {
        let side = |pixels: usize, scale: f64| ((pixels as f64 / scale).round() as usize).max(1);
        let size = [side(frame.width, self.scale[0]), side(frame.height, self.scale[1])];
        frame.regridded(self.scale, Coord::zero(), size)
    }
}

impl Raster {
    /// A window of the view's grid. Memory follows the window's size in the view, however coarse that is.
    pub fn read(&self, view: &View, window: Window) -> Result<Patch> {
        if view.bands.is_empty() || view.bands.iter().any(|&band| band >= self.layout.bands.len()) {
            return Err(malformed("raster")("it lacks the bands that are asked for")).at(&self.name);
        }
        let Frame { width, height, .. } = view.frame(&self.layout.frame);
        let window = window.within([width, height]);
        if view.scale == [1.0; 2] || window.area() == 0 {
            self.gather(&self.levels[0], view, window).at(&self.name)
        } else {
            self.resample(view, window).at(&self.name)
        }
    }

    /// Each pixel is the mean of what it covers, or a linear blend where it covers less than a pixel.
    fn resample(&self, view: &View, window: Window) -> Result<Patch> {
        let scale_on = |level: &Level| {
            [0, 1].map(|axis| view.scale[axis] * level.size[axis] as f64 / self.levels[0].size[axis] as f64)
        };
        // An overview may have been made by dropping pixels, so it serves only where it is averaged again.
        let usable = self.levels.iter().filter(|level| scale_on(level).iter().all(|&scale| scale >= 2.0));
        let level = usable.min_by_key(|level| level.size).unwrap_or(&self.levels[0]);
        let (scale, bands) = (scale_on(level), view.bands.len());
        let columns: Vec<_> = window.columns().map(|x| Taps::new(x, scale[0], level.size[0])).collect();
        let left = columns[0].first;
        let width = columns[columns.len() - 1].end() - left;

        let mut words = Vec::with_capacity(window.area() * bands);
        let (mut sums, mut loaded) = (vec![0.0; width * bands], VecDeque::<Patch>::new());
        for taps in window.rows().map(|y| Taps::new(y, scale[1], level.size[1])) {
            sums.fill(0.0);
            for (y, &weight) in (taps.first as isize..).zip(&taps.weights) {
                if loaded.back().is_none_or(|rows| rows.window.rows().end <= y) {
                    // The next pixel's taps go back one row at most.
                    loaded.drain(..loaded.len().saturating_sub(1));
                    let height = level.chunk[1] - y as usize % level.chunk[1];
                    let rows = Window { x: left as isize, y, width, height }.within(level.size);
                    loaded.push_back(self.gather(level, view, rows)?);
                }
                if let Some(rows) = loaded.iter().find(|rows| rows.window.rows().contains(&y)) {
                    rows.add_row(rows.window, y, weight * f32::from(u16::MAX), &mut sums);
                }
            }
            for Taps { first, weights } in &columns {
                let pixels = &sums[(first - left) * bands..][..weights.len() * bands];
                words.extend((0..bands).map(|band| {
                    let weighed =
                        weights.iter().enumerate().map(|(tap, weight)| weight * pixels[tap * bands + band]);
                    (weighed.sum::<f32>() + 0.5) as u16
                }));
            }
        }
        Ok(Patch { window, bands, shades: Shades::Words(words) })
    }

    /// A window within a level, pixel for pixel.
    fn gather(&self, level: &Level, view: &View, window: Window) -> Result<Patch> {
        let (bands, own_bands) = (view.bands.len(), self.layout.bands.len());
        let (emptiness, len) = (self.emptiness(&[Band::Alpha]), window.area() * bands);
        let is_bytes = self.layout.samples == Samples::Uint8 && view.white == f64::from(u8::MAX);
        let mut shades = if is_bytes { Shades::Bytes(vec![0; len]) } else { Shades::Words(vec![0; len]) };
        let mut values = Vec::new();
        for index in level.chunks_under(window) {
            let Some(chunk) = level.decode_imaged(index)? else { continue };
            for (first, samples, mask) in shared_rows(&chunk, window, level.pixel.pixel_stride_bytes()) {
                match &mut shades {
                    Shades::Bytes(bytes) => {
                        copy_bytes(samples, own_bands, view, mask, emptiness, &mut bytes[first * bands..]);
                    }
                    Shades::Words(words) => {
                        self.layout.samples.decode(samples, &mut values);
                        let pairs = values
                            .chunks_exact(own_bands)
                            .zip(words[first * bands..].chunks_exact_mut(bands));
                        for (x, (pixel, words)) in pairs.enumerate() {
                            let is_valid = emptiness.is_valid(pixel, mask.map(|mask| mask[x]));
                            let gain = if is_valid { f64::from(u16::MAX) / view.white } else { 0.0 };
                            for (word, &band) in words.iter_mut().zip(&view.bands) {
                                *word = (pixel[band] * gain + 0.5) as u16;
                            }
                        }
                    }
                }
            }
        }
        Ok(Patch { window, bands, shades })
    }
}

/// For each row that the chunk and the window share: its place in the window, its samples and its mask.
fn shared_rows(
    chunk: &Chunk,
    window: Window,
    pixel_bytes: usize,
) -> impl Iterator<Item = (usize, &[u8], Option<&[u8]>)> {
    let shared = chunk.window.and(window);
    let (left, top) = ((shared.x - chunk.window.x) as usize, (shared.y - chunk.window.y) as usize);
    shared.rows().zip(chunk.rows().skip(top)).map(move |(y, (samples, mask))| {
        let samples = &samples[left * pixel_bytes..][..shared.width * pixel_bytes];
        (window.index(shared.x, y), samples, mask.map(|mask| &mask[left..][..shared.width]))
    })
}

/// Nearly all imagery is in bytes, so they have a way of their own, with nothing converted.
fn copy_bytes(
    samples: &[u8],
    own_bands: usize,
    view: &View,
    mask: Option<&[u8]>,
    empty: Emptiness,
    out: &mut [u8],
) {
    let (bands, pixels) = (view.bands.len(), samples.chunks_exact(own_bands));
    if view.bands.iter().copied().eq(0..own_bands) {
        out[..samples.len()].copy_from_slice(samples);
    } else {
        for (pixel, out) in pixels.clone().zip(out.chunks_exact_mut(bands)) {
            out.iter_mut().zip(&view.bands).for_each(|(shade, &band)| *shade = pixel[band]);
        }
    }
    let mut blank = |is_empty: &dyn Fn(usize, &[u8]) -> bool| {
        let emptied = pixels.clone().enumerate().filter(|&(x, pixel)| is_empty(x, pixel));
        emptied.for_each(|(x, _)| out[x * bands..][..bands].fill(0));
    };
    match (mask, empty) {
        (Some(mask), _) if mask.contains(&0) => blank(&|x, _| mask[x] == 0),
        (None, Emptiness::Alpha(band)) => blank(&|_, pixel| pixel[band] == 0),
        (None, Emptiness::Nodata(nodata)) if nodata != 0.0 => {
            blank(&|_, pixel| pixel.iter().all(|&shade| f64::from(shade) == nodata));
        }
        _ => {}
    }
}

/// The source pixels that make one resampled pixel, along one axis.
struct Taps {
    first: usize,
    weights: Vec<f32>,
}

impl Taps {
    fn new(pixel: isize, scale: f64, len: usize) -> Self {
        let (centre, reach) = ((pixel as f64 + 0.5) * scale, scale.max(1.0) / 2.0);
        let low = (centre - reach).clamp(0.0, len as f64 - 0.5);
        let high = (centre + reach).clamp(low + 0.5, len as f64);
        let share = |source: usize| (high.min(source as f64 + 1.0) - low.max(source as f64)) / (high - low);
        let weights = (low as usize..high.ceil() as usize).map(|source| share(source) as f32).collect();
        Self { first: low as usize, weights }
    }

    fn end(&self) -> usize {
        self.first + self.weights.len()
    }
}
