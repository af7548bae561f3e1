//! Images to learn from.

use arbora_kernels::Kernels;
use candle_core::Tensor;
use ndarray::{Array4, Axis};

use super::Extractor;
use crate::Result;

/// Images of one size, with values in [0, 1]. They need not all be in memory.
pub trait ImageDataset: Sync {
    /// Images, height, width and bands.
    fn shape(&self) -> [usize; 4];

    fn read(&self, rows: &[usize]) -> Result<Array4<f32>>;

    /// [`Extractor::features`], which an implementation may remember.
    fn features(&self, extractor: &Extractor, rows: &[usize]) -> Result<Tensor> {
        extractor.features(self.read(rows)?)
    }
}

impl ImageDataset for Array4<f32> {
    fn shape(&self) -> [usize; 4] {
        self.dim().into()
    }

    fn read(&self, rows: &[usize]) -> Result<Array4<f32>> {
        Ok(self.select(Axis(0), rows))
    }
}

/// What `make` gives for the rows, a few at a time on every thread. It must treat each row on its own.
pub fn in_parts(
    kernels: &Kernels,
    rows: &[usize],
    make: impl Fn(&[usize]) -> Result<Tensor> + Sync,
) -> Result<Tensor> {
    let max_rows = if kernels.is_gpu() { 64 } else { 16 };
    let parts = rows.chunks(rows.len().div_ceil(kernels.threads()).clamp(1, max_rows));
    Ok(Tensor::cat(&kernels.parallel_map(parts, make).into_iter().collect::<Result<Vec<_>>>()?, 0)?)
}
