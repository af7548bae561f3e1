//! What a trained network looks like inside, for people.

use candle_core::Tensor;
use ndarray::{Array1, Array3, Array4, ArrayRef4, Axis, Ix4, s};
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::{Classifier, Layer};
use crate::arrays::to_array;
use crate::{Moments, Result, Seed, to_tensor};

/// Of a wider layer, only so many filters are shown.
pub const MOST_FILTERS_SHOWN: usize = 64;
/// A larger map is thinned to at most this side.
const MOST_SIDE: usize = 96;
/// A random choice of so many values keeps the distances between rows well enough for a map of them.
const MOST_COLUMNS: usize = 1 << 15;

/// A place on the way through a network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Depth {
    /// The pixels, in the colour space that the first layer reads.
    Input,
    Extractor,
    /// What the head's last layer reads.
    Hidden,
    Scores,
}

impl Classifier {
    /// A row for each of the images at this `depth`, given a way to get their pixels and their features.
    pub fn at_depth(
        &self,
        depth: Depth,
        size: [usize; 2],
        pixels: impl FnOnce() -> Result<Array4<f32>>,
        features: impl FnOnce() -> Result<Tensor>,
    ) -> Result<Tensor> {
        let rows = match depth {
            Depth::Input => self.extractor.prepare(pixels()?)?.flatten_from(1)?,
            Depth::Extractor => features()?,
            Depth::Hidden => self.classify(&features()?, size)?.0,
            Depth::Scores => to_tensor(&self.extractor.kernels, &self.classify(&features()?, size)?.1)?,
        };
        if rows.dim(1)? <= MOST_COLUMNS {
            return Ok(rows);
        }
        let mut columns: Vec<_> = (0..rows.dim(1)? as u32).collect();
        let (chosen, _) = columns.partial_shuffle(&mut Seed(0).rng(), MOST_COLUMNS);
        Ok(rows.index_select(&Tensor::new(&*chosen, rows.device())?, 1)?)
    }

    /// Each layer's output for one image, as `[filters, rows, columns]`. The `conv` head's layer comes last.
    pub fn activations(&self, image: Array3<f32>) -> Result<Vec<Array3<f32>>> {
        let (mut map, mut shown) = (self.extractor.prepare(image.insert_axis(Axis(0)))?, Vec::new());
        for layer in [&self.extractor].into_iter().chain(&self.conv).flat_map(|extractor| &extractor.layers) {
            map = layer.forward(&self.extractor.kernels, map)?;
            let all = to_array(&map)?.into_dimensionality::<Ix4>()?;
            let (_, rows, columns, filters) = all.dim();
            let step = rows.max(columns).div_ceil(MOST_SIDE);
            let some = all.slice(s![0, ..;step, ..;step, ..filters.min(MOST_FILTERS_SHOWN)]);
            shown.push(some.permuted_axes([2, 0, 1]).as_standard_layout().into_owned());
        }
        Ok(shown)
    }

    /// Each band's deviation over the images, as the first layer reads them.
    pub fn band_deviations(&self, images: Array4<f32>) -> Result<Array1<f32>> {
        let (bands, rows) = (images.dim().3, self.extractor.prepare(images)?.flatten_from(1)?);
        Ok(Moments::of(&self.extractor.kernels, &rows, bands)?.standardising(1e-3).scale.recip())
    }
}

impl Layer {
    /// For a first layer: the patch that each filter looks for, `[filters, kernel, kernel, 1 or 3]` in grey or
    /// RGB, among pixels whose bands have these `deviations`.
    pub fn sought_patches(&self, deviations: &Array1<f32>) -> Array4<f32> {
        /// How many deviations from the mean the strongest weight is drawn.
        const CONTRAST: f32 = 2.0;
        let mut patches =
            at_full_scale(&(&self.shown_filters() * deviations)) * CONTRAST * deviations + &self.centre;
        if self.reads_lab && deviations.len() == 3 {
            patches.rows_mut().into_iter().for_each(|mut pixel| {
                let rgb = lab_to_rgb([pixel[0], pixel[1], pixel[2]]);
                pixel.assign(&ndarray::aview1(&rgb));
            });
        }
        patches.slice(s![.., .., .., ..if deviations.len() < 3 { 1 } else { 3 }]).to_owned()
    }

    /// For a later layer: each filter's weights on the band that it weighs most, from 0 to 1 around a half.
    pub fn strongest_weights(&self) -> Array4<f32> {
        let filters = self.shown_filters();
        let (count, kernel, _, bands) = filters.dim();
        let strongest = |filter: usize| {
            let strength = |band: usize| filters.slice(s![filter, .., .., band]).pow2().sum();
            (0..bands).max_by(|&a, &b| strength(a).total_cmp(&strength(b))).unwrap_or(0)
        };
        let chosen: Vec<_> = (0..count).map(strongest).collect();
        let weights = Array4::from_shape_fn((count, kernel, kernel, 1), |(filter, y, x, _)| {
            filters[(filter, y, x, chosen[filter])]
        });
        at_full_scale(&weights) / 2.0 + 0.5
    }

    fn shown_filters(&self) -> ndarray::ArrayView4<'_, f32> {
        self.filters.slice(s![..self.filter_count().min(MOST_FILTERS_SHOWN), .., .., ..])
    }
}

/// Each filter divided by its largest magnitude.
fn at_full_scale(filters: &ArrayRef4<f32>) -> Array4<f32> {
    let mut filters = filters.to_owned();
    for mut filter in filters.outer_iter_mut() {
        let largest = filter.fold(f32::MIN_POSITIVE, |largest, weight| weight.abs().max(largest));
        filter /= largest;
    }
    filters
}

/// The inverse of [`Kernels::convert_to_lab`](arbora_kernels::Kernels::convert_to_lab), within sRGB's gamut.
pub(super) fn lab_to_rgb([lightness, a, b]: [f32; 3]) -> [f32; 3] {
    const FROM_XYZ: [[f32; 3]; 3] =
        [[3.079_93, -1.537_15, -0.542_78], [-0.921_23, 1.875_99, 0.045_24], [0.052_89, -0.204_04, 1.151_15]];
    let y = (lightness + 0.16) / 1.16;
    let expand = |t: f32| if t > 6.0 / 29.0 { t.powi(3) } else { (t - 4.0 / 29.0) * 108.0 / 841.0 };
    let xyz = [y + (255.0 * a - 128.0) / 500.0, y, y - (255.0 * b - 128.0) / 200.0].map(expand);
    FROM_XYZ.map(|shares| {
        let linear = shares.iter().zip(xyz).map(|(share, value)| share * value).sum::<f32>().clamp(0.0, 1.0);
        if linear > 0.003_130_8 { 1.055 * linear.powf(2.4f32.recip()) - 0.055 } else { 12.92 * linear }
    })
}
