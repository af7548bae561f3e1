//! A FLIM layer: center, convolve, rectify and max-pool, all without padding.

use candle_core::{DType, Result, Tensor, bail};

use super::convolve_simd::Layer;
use crate::cuda::{Cuda, Grid, TILE_SIZE, TILE_THREADS};
use crate::memory::{borrow, check_shapes, fused};
use crate::simd::vectorized;
use crate::{Backend, Kernels};

/// A square window that slides over an image without leaving it.
#[derive(Clone, Copy, Debug)]
pub struct SlidingWindow {
    pub size: usize,
    pub stride: usize,
    pub dilation: usize,
}

impl SlidingWindow {
    /// How many pixels the window spans.
    pub fn span(self) -> usize {
        (self.size - 1) * self.dilation + 1
    }

    /// Returns the output length for an input of length `pixels`.
    pub fn get_output_length(self, pixels: usize) -> usize {
        pixels.checked_sub(self.span()).map_or(0, |spare| spare / self.stride + 1)
    }

    /// For each of the window's cells along `axis`, the values that it reads.
    fn cells(self, images: &Tensor, axis: usize) -> Result<Vec<Tensor>> {
        let windows = images.unfold(axis, self.span(), self.stride)?;
        (0..self.size).map(|cell| windows.get_on_dim(4, cell * self.dilation)).collect()
    }
}

#[derive(Clone, Copy)]
pub struct Filters<'a> {
    /// `[bands]`, which is taken from each pixel first.
    pub center: &'a Tensor,
    /// `[filters, kernel, kernel, bands]`.
    pub weights: &'a Tensor,
    pub bias: &'a Tensor,
    pub dilation: usize,
    pub rectifies: bool,
}

impl Kernels {
    pub fn convolve_and_pool(
        &self,
        images: &Tensor,
        filters: Filters,
        pool: SlidingWindow,
    ) -> Result<Tensor> {
        let Filters { center, weights, bias, dilation, rectifies } = filters;
        let (count, height, width, bands) = images.dims4()?;
        let (depth, size, ..) = weights.dims4()?;
        check_shapes(
            "convolve_and_pool",
            &[(center, &[bands]), (weights, &[depth, size, size, bands]), (bias, &[depth])],
        )?;
        let kernel = SlidingWindow { size, stride: 1, dilation };
        let [rows, columns] =
            [height, width].map(|pixels| pool.get_output_length(kernel.get_output_length(pixels)));
        if count * rows * columns * depth * bands == 0 {
            bail!("convolve_and_pool: {:?} leaves nothing of {:?}", weights.shape(), images.shape());
        }
        let floor = if rectifies { 0.0 } else { f32::MIN };
        match self.backend {
            Backend::Reference => convolve_reference(&images.broadcast_sub(center)?, weights, kernel, pool)?
                .broadcast_add(bias)?
                .maximum(floor),
            Backend::Cpu(set) => {
                let output = self.zeros((count, rows, columns, depth))?;
                let (center, weights, bias) = (borrow(center)?, borrow(weights)?, borrow(bias)?);
                let (center, weights, bias) = (center.values()?, weights.values()?, bias.values::<f32>()?);
                let mut layer =
                    vectorized!(set, |simd| Layer::new(simd, center, weights, width, kernel, pool));
                let (cells, bias) = (&output, bias.repeat(columns));
                fused!(set, count, [images] -> [cells], |simd| {
                    for (row, cells) in cells.chunks_exact_mut(columns * depth).enumerate() {
                        cells.fill(f32::MIN);
                        layer.pool_row(simd, &images[row * pool.stride * width * bands..], cells);
                        for (cell, bias) in cells.iter_mut().zip(&bias) {
                            *cell = if *cell + bias < floor { floor } else { *cell + bias };
                        }
                    }
                })?;
                Ok(output)
            }
            Backend::Cuda(ref cuda) => self.launch_layer(cuda, images, filters, pool, [rows, columns], floor),
        }
    }

    fn launch_layer(
        &self,
        cuda: &Cuda,
        images: &Tensor,
        filters: Filters,
        pool: SlidingWindow,
        [rows, columns]: [usize; 2],
        floor: f32,
    ) -> Result<Tensor> {
        let Filters { center, weights, bias, dilation, .. } = filters;
        let (image_count, height, width, bands) = images.dims4()?;
        let (filter_count, size, ..) = weights.dims4()?;
        let term_count = (size * size * bands).next_multiple_of(8);
        let group_count = filter_count.div_ceil(TILE_SIZE);
        let packed = self.allocate((group_count, term_count, TILE_SIZE))?;
        let taps = cuda.allocate(DType::U32, (term_count, 2))?;
        let grid = Grid::per_value(term_count * TILE_SIZE, group_count);
        cuda.launch(
            "pack_filters",
            grid,
            &[weights, center, &packed, &taps, &filter_count, &size, &bands, &dilation, &width],
        )?;

        let output = self.allocate((image_count, rows, columns, filter_count))?;
        let cell_count = image_count * rows * columns;
        cuda.launch(
            "convolve_and_pool",
            Grid::new([cell_count.div_ceil(TILE_THREADS), group_count, 1], TILE_THREADS),
            &[
                images,
                &packed,
                &taps,
                bias,
                &output,
                &cell_count,
                &height,
                &width,
                &bands,
                &rows,
                &columns,
                &filter_count,
                &term_count,
                &pool.size,
                &pool.stride,
                &pool.dilation,
                &floor,
            ],
        )?;
        Ok(output)
    }
}

fn convolve_reference(
    images: &Tensor,
    filters: &Tensor,
    kernel: SlidingWindow,
    pool: SlidingWindow,
) -> Result<Tensor> {
    let columns = Tensor::cat(&kernel.cells(images, 2)?, 3)?;
    let patches = Tensor::cat(&kernel.cells(&columns, 1)?, 3)?;
    let (count, height, width, _) = patches.dims4()?;
    let responses = patches.flatten_to(2)?.matmul(&filters.flatten_from(1)?.t()?)?;
    let mut pooled = responses.reshape((count, height, width, ()))?;
    for axis in [1, 2] {
        let cells = pool.cells(&pooled, axis)?;
        pooled = cells[1..].iter().try_fold(cells[0].clone(), |largest, cell| largest.maximum(cell))?;
    }
    Ok(pooled)
}
