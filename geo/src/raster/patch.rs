//! Rectangles of pixels.

use std::ops::Range;

use geo::Coord;
use ndarray::Array3;
use serde::{Deserialize, Serialize};

/// A rectangle on a grid of pixels. It may reach past the grid's edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub x: isize,
    pub y: isize,
    pub width: usize,
    pub height: usize,
}

impl Window {
    pub fn whole([width, height]: [usize; 2]) -> Self {
        Self { x: 0, y: 0, width, height }
    }

    /// From `first` up to, but not including, `end`.
    pub fn between(first: [isize; 2], end: [isize; 2]) -> Self {
        Self { x: first[0], y: first[1], width: (first[0]..end[0]).len(), height: (first[1]..end[1]).len() }
    }

    /// The pixels that a box around these places touches.
    pub fn around(places: [Coord; 4]) -> Self {
        let [xs, ys] = [places.map(|place| place.x), places.map(|place| place.y)];
        let first = [xs, ys].map(|along| along.into_iter().fold(f64::MAX, f64::min).floor() as i32 as isize);
        Self::between(
            first,
            [xs, ys].map(|along| along.into_iter().fold(f64::MIN, f64::max).ceil() as i32 as isize),
        )
    }

    /// Clockwise from the top left.
    pub fn corners(self) -> [Coord; 4] {
        let (columns, rows) = (self.columns(), self.rows());
        let corners = [
            (columns.start, rows.start),
            (columns.end, rows.start),
            (columns.end, rows.end),
            (columns.start, rows.end),
        ];
        corners.map(|(x, y)| Coord { x: x as f64, y: y as f64 })
    }

    pub fn centre(self) -> Coord {
        Coord { x: self.x as f64 + self.width as f64 / 2.0, y: self.y as f64 + self.height as f64 / 2.0 }
    }

    pub fn contains(self, x: isize, y: isize) -> bool {
        self.columns().contains(&x) && self.rows().contains(&y)
    }

    pub fn area(self) -> usize {
        self.width * self.height
    }

    pub fn columns(self) -> Range<isize> {
        self.x..self.x.saturating_add_unsigned(self.width)
    }

    pub fn rows(self) -> Range<isize> {
        self.y..self.y.saturating_add_unsigned(self.height)
    }

    /// What the two have in common, which may have no area.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        let (x, y) = (self.x.max(other.x), self.y.max(other.y));
        let width = (x..self.columns().end.min(other.columns().end)).len();
        Self { x, y, width, height: (y..self.rows().end.min(other.rows().end)).len() }
    }

    #[must_use]
    pub fn within(self, size: [usize; 2]) -> Self {
        self.and(Self::whole(size))
    }

    #[must_use]
    pub fn grown(self, [across, down]: [usize; 2]) -> Self {
        let (x, y) = (self.x - across as isize, self.y - down as isize);
        Self { x, y, width: self.width + 2 * across, height: self.height + 2 * down }
    }

    /// Cuts it into pieces of at most `[width, height]`, in reading order.
    pub fn pieces(self, [width, height]: [usize; 2]) -> impl Iterator<Item = Self> {
        let row = move |y| self.columns().step_by(width).map(move |x| self.and(Self { x, y, width, height }));
        self.rows().step_by(height).flat_map(row)
    }

    /// Where a pixel inside it comes, in reading order.
    pub(super) fn index(self, x: isize, y: isize) -> usize {
        (y - self.y) as usize * self.width + (x - self.x) as usize
    }
}

/// Pixels in memory. One rule covers everything that was not imaged, whether it is masked, nodata, a collar
/// or past the raster's edge: it is black in every band.
#[derive(Clone)]
pub struct Patch {
    pub(super) window: Window,
    pub(super) bands: usize,
    pub(super) shades: Shades,
}

/// From black to white over the type's range. Bytes are kept as they are, since a band of rows may be wide.
#[derive(Clone)]
pub(super) enum Shades {
    Bytes(Vec<u8>),
    Words(Vec<u16>),
}

impl Patch {
    pub fn is_imaged(&self, x: isize, y: isize) -> bool {
        self.window.contains(x, y) && {
            let first = self.window.index(x, y) * self.bands;
            self.any_lit(first..first + self.bands)
        }
    }

    /// `[height, width, bands]`, in [0, 1].
    pub fn cut(&self, window: Window) -> Array3<f32> {
        let mut cut = Array3::zeros((window.height, window.width, self.bands));
        let shared = window.and(self.window);
        if let Some(values) = cut.as_slice_mut().filter(|_| shared.area() > 0) {
            for y in shared.rows() {
                self.add_row(shared, y, 1.0, &mut values[window.index(shared.x, y) * self.bands..]);
            }
        }
        cut
    }

    /// Like [`Self::cut`] but unscaled, if the samples are bytes.
    pub fn cut_bytes(&self, window: Window) -> Option<Array3<u8>> {
        let Shades::Bytes(bytes) = &self.shades else { return None };
        let mut cut = Array3::zeros((window.height, window.width, self.bands));
        let shared = window.and(self.window);
        if let Some(samples) = cut.as_slice_mut().filter(|_| shared.area() > 0) {
            for y in shared.rows() {
                let row = &bytes[self.span(shared, y)];
                samples[window.index(shared.x, y) * self.bands..][..row.len()].copy_from_slice(row);
            }
        }
        Some(cut)
    }

    /// Adds `weight` times row `y` of `window`, which is inside the patch, to the start of `sums`.
    pub(super) fn add_row(&self, window: Window, y: isize, weight: f32, sums: &mut [f32]) {
        fn add<T: Copy + Into<f32>>(sums: &mut [f32], weight: f32, shades: &[T]) {
            sums.iter_mut().zip(shades).for_each(|(sum, &shade)| *sum += weight * shade.into());
        }
        match &self.shades {
            Shades::Bytes(bytes) => add(sums, weight / f32::from(u8::MAX), &bytes[self.span(window, y)]),
            Shades::Words(words) => add(sums, weight / f32::from(u16::MAX), &words[self.span(window, y)]),
        }
    }

    fn span(&self, window: Window, y: isize) -> Range<usize> {
        let first = self.window.index(window.x, y) * self.bands;
        first..first + window.width * self.bands
    }

    fn any_lit(&self, span: Range<usize>) -> bool {
        match &self.shades {
            Shades::Bytes(bytes) => bytes[span].iter().any(|&shade| shade != 0),
            Shades::Words(words) => words[span].iter().any(|&shade| shade != 0),
        }
    }
}
