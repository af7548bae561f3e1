//! A linear head at every position of a map of features.
//!
//! The CPU backend multiplies spectra. The head has few outputs, so nearly all of the work is the map's
//! own transform, and that is halved by taking two bands as one complex signal.

use candle_core::{Result, Tensor, bail};
use pulp::Simd;

use super::fourier::{Complex, Fourier};
use crate::cuda::{Grid, TILE_THREADS, TILE_WARPS};
use crate::memory::{LINE, borrow, fused};
use crate::simd::{Vector, load, vectorized};
use crate::{Backend, Kernels};

const MIN_TRANSFORM_LEN: usize = 64;
/// The side of the largest map for CUDA, which is efficient only in few, large calls.
const CUDA_MAX_SIDE: usize = 640;

/// A head's weights, ready to slide.
pub struct Template {
    weights: Tensor,
    shape: [usize; 4],
    fourier: Fourier,
    /// For the CPU backend: `[across, outputs, down]`, each position as in [`Spectrum::column`].
    spectra: Vec<f32>,
}

impl Template {
    /// Its rows and columns.
    pub fn sides(&self) -> [usize; 2] {
        [self.shape[1], self.shape[2]]
    }

    /// The rows and columns of the largest map that it takes, which is also the most efficient.
    pub fn max_map_sides(&self) -> [usize; 2] {
        self.sides().map(|side| {
            if self.weights.device().is_cuda() { CUDA_MAX_SIDE } else { self.fourier.len() + 1 - side }
        })
    }

    pub fn values(&self) -> usize {
        self.weights.elem_count() + self.spectra.len()
    }
}

impl Kernels {
    /// From `[outputs, rows, columns, bands]`.
    pub fn create_template(&self, weights: &Tensor) -> Result<Template> {
        let shape @ [outputs, rows, columns, bands] = weights.dims4()?.into();
        if shape.contains(&0) {
            bail!("template: {shape:?} is empty");
        }
        let fourier = Fourier::at_least((2 * rows.max(columns)).max(MIN_TRANSFORM_LEN));
        let mut spectra = Vec::new();
        if let Backend::Cpu(set) = self.backend {
            let (mut spectrum, side) = (Spectrum::new(&fourier, rows, bands), fourier.len());
            // Correlating is convolving with the mirror image. With the second half of the bands negated,
            // the real part of a complex product is the sum of two bands' products.
            let (half, scale) = (spectrum.half, (side as f32).powi(-2));
            let factors: Vec<_> = (0..bands).map(|band| if band < half { scale } else { -scale }).collect();
            let (weights, len) = (borrow(weights)?, spectrum.line.len());
            spectra = vec![0.0; side * outputs * len];
            for (output, cells) in weights.values::<f32>()?.chunks_exact(rows * columns * bands).enumerate() {
                let mirrored = cells.rchunks_exact(bands).flat_map(|cell| cell.iter().zip(&factors));
                let mirrored: Vec<_> = mirrored.map(|(weight, factor)| weight * factor).collect();
                vectorized!(set, |simd| {
                    spectrum.transform_rows(simd, &mirrored);
                    for column_index in 0..side {
                        spectra[(column_index * outputs + output) * len..][..len]
                            .copy_from_slice(spectrum.column(simd, column_index));
                    }
                });
            }
        }
        Ok(Template { weights: weights.clone(), shape, fourier, spectra })
    }

    /// From `[height, width, bands]` to `[outputs, height + rows - 1, width + columns - 1]`: the template at
    /// every position where it touches the map. So the results for the chunks of a map add up to the whole's.
    pub fn correlate(&self, map: &Tensor, template: &Template) -> Result<Tensor> {
        let ((height, width, bands), [outputs, rows, columns, template_bands]) =
            (map.dims3()?, template.shape);
        let fits = [height, width]
            .into_iter()
            .zip(template.max_map_sides())
            .all(|(side, limit)| (1..=limit).contains(&side));
        if !fits || bands != template_bands {
            bail!("correlate: {:?} does not take {:?}", template.shape, map.shape());
        }
        match self.backend {
            Backend::Reference => {
                let padded =
                    map.pad_with_zeros(0, rows - 1, rows - 1)?.pad_with_zeros(1, columns - 1, columns - 1)?;
                let weights = template.weights.permute((0, 3, 1, 2))?.contiguous()?;
                padded
                    .permute((2, 0, 1))?
                    .unsqueeze(0)?
                    .contiguous()?
                    .conv2d(&weights, 0, 1, 1, 1)?
                    .squeeze(0)
            }
            Backend::Cpu(set) => {
                let (result, fourier) =
                    (self.zeros((outputs, height + rows - 1, width + columns - 1))?, &template.fourier);
                let (sums, side) = (&result, fourier.len());
                fused!(set, 1, [map] -> [sums], |simd| {
                    let (mut spectrum, mut planes) = (Spectrum::new(fourier, height, bands), vec![0.0; outputs * 2 * side * side]);
                    let (half, len) = (spectrum.half, spectrum.line.len());
                    spectrum.transform_rows(simd, map);
                    for (column_index, template_spectrum) in template.spectra.chunks_exact(outputs * len).enumerate() {
                        let map_spectrum = spectrum.column(simd, column_index);
                        for (plane, template_spectrum) in planes.chunks_exact_mut(2 * side * side).zip(template_spectrum.chunks_exact(len)) {
                            let element = &mut plane[fourier.order[column_index] * 2 * side..][..2 * side];
                            let pairs = map_spectrum.chunks_exact(2 * half).zip(template_spectrum.chunks_exact(2 * half));
                            for ((map_spectrum, template_spectrum), &row_index) in pairs.zip(&fourier.order) {
                                [element[row_index], element[side + row_index]] = inner_product(simd, map_spectrum, template_spectrum);
                            }
                        }
                    }
                    let each = sums.len() / outputs;
                    for (plane, sums) in planes.chunks_exact_mut(2 * side * side).zip(sums.chunks_exact_mut(each)) {
                        invert_transform(simd, fourier, plane, sums, width + columns - 1);
                    }
                })?;
                Ok(result)
            }
            Backend::Cuda(ref cuda) => {
                let [output_height, output_width] = [height + rows - 1, width + columns - 1];
                let result = self.allocate((outputs, output_height, output_width))?;
                // A warp computes 8 positions.
                let grid =
                    Grid::new([output_width.div_ceil(8 * TILE_WARPS), output_height, outputs], TILE_THREADS);
                cuda.launch(
                    "correlate",
                    grid,
                    &[map, &template.weights, &result, &height, &width, &bands, &rows, &columns],
                )?;
                Ok(result)
            }
        }
    }
}

/// A map's two-dimensional transform, a column at a time so that the work stays in the L1 cache.
struct Spectrum<'a> {
    fourier: &'a Fourier,
    bands: usize,
    /// How many of the bands are real parts. The others are imaginary parts.
    half: usize,
    /// `[across, rows]`.
    rows: Vec<f32>,
    line: Vec<f32>,
}

impl<'a> Spectrum<'a> {
    fn new(fourier: &'a Fourier, rows: usize, bands: usize) -> Self {
        let half = bands.div_ceil(2).next_multiple_of(LINE);
        let len = fourier.len() * 2 * half;
        Self { fourier, bands, half, rows: vec![0.0; rows * len], line: vec![0.0; len] }
    }

    #[inline(always)]
    fn transform_rows<S: Simd>(&mut self, simd: S, map: &[f32]) {
        let (count, element_len) = (self.rows.len() / self.line.len(), 2 * self.half);
        for (row, cells) in map.chunks_exact(map.len() / count).enumerate() {
            self.line.fill(0.0);
            for (element, cell) in self.line.chunks_exact_mut(element_len).zip(cells.chunks_exact(self.bands))
            {
                element[..self.bands].copy_from_slice(cell);
            }
            self.fourier.transform(simd, &mut self.line);
            for (column, element) in
                self.rows.chunks_exact_mut(count * element_len).zip(self.line.chunks_exact(element_len))
            {
                column[row * element_len..][..element_len].copy_from_slice(element);
            }
        }
    }

    #[inline(always)]
    fn column<S: Simd>(&mut self, simd: S, column_index: usize) -> &[f32] {
        let len = self.rows.len() / self.fourier.len();
        let (given, padding) = self.line.split_at_mut(len);
        given.copy_from_slice(&self.rows[column_index * len..][..len]);
        padding.fill(0.0);
        self.fourier.transform(simd, &mut self.line);
        &self.line
    }
}

#[inline(always)]
fn inner_product<S: Simd>(simd: S, left: &[f32], right: &[f32]) -> [f32; 2] {
    let (half, zero) = (left.len() / 2, Vector::splat(simd, 0.0));
    let mut sum = Complex(zero, zero);
    for at in (0..half).step_by(S::F32_LANES) {
        let left = Complex(load(simd, &left[at..]), load(simd, &left[half + at..]));
        sum = sum.plus(left.times(Complex(load(simd, &right[at..]), load(simd, &right[half + at..]))));
    }
    [sum.0.sum(), sum.1.sum()]
}

/// Transforming a spectrum once more gives the signal, mirrored. `sums` gets its real part.
#[inline(always)]
fn invert_transform<S: Simd>(simd: S, fourier: &Fourier, plane: &mut [f32], sums: &mut [f32], width: usize) {
    let side = fourier.len();
    let mirrored = |element: usize| (side - fourier.order[element]) & (side - 1);
    fourier.transform(simd, plane);
    let mut transposed = vec![0.0; plane.len()];
    for (element, parts) in plane.chunks_exact(2 * side).enumerate() {
        let x = mirrored(element);
        for (row_index, row) in transposed.chunks_exact_mut(2 * side).enumerate() {
            (row[x], row[side + x]) = (parts[row_index], parts[side + row_index]);
        }
    }
    fourier.transform(simd, &mut transposed);
    for (element, parts) in transposed.chunks_exact(2 * side).enumerate() {
        if let Some(row) = sums.chunks_exact_mut(width).nth(mirrored(element)) {
            row.copy_from_slice(&parts[..width]);
        }
    }
}
