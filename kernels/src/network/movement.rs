//! Operations that only move values.

use candle_core::{Result, Tensor, bail};

use super::{get_activation_dims, get_lane_dims};
use crate::cuda::{BLOCK_THREADS, Grid, Struct};
use crate::memory::{assign, check_shapes, fused};
use crate::simd::prefetch;
use crate::{Backend, Kernels};

/// `cuda/layers.cu` has the same constants.
const MAX_COPIED_LANES: usize = 256;
const MAX_COPIED_TENSORS: usize = 96;
/// The blocks that share the copying of one lane.
const COPY_BLOCKS: usize = 128;

impl Kernels {
    /// Makes a batch of the rows of `table`, `[lanes, rows, features]`, that `rows`, `[lanes, batch]`, names.
    pub fn gather_batch(&self, table: &Tensor, rows: &Tensor, output: &Tensor) -> Result<()> {
        let (lanes, features, batch) = get_activation_dims(output)?;
        check_shapes("gather_batch", &[(table, &[lanes, table.dim(1)?, features]), (rows, &[lanes, batch])])?;
        match self.backend {
            Backend::Reference => {
                let rows = rows.unsqueeze(2)?.expand((lanes, batch, features))?.contiguous()?;
                assign(output, &table.gather(&rows, 1)?.t()?)
            }
            Backend::Cpu(set) => {
                fused!(set, lanes, [table, rows: u32] -> [output], |_| self.gather(table, rows, output))
            }
            Backend::Cuda(ref cuda) => {
                let grid = Grid::per_value(features * batch, lanes);
                cuda.launch("gather_batch", grid, &[table, rows, output, &table.dim(1)?, &features, &batch])
            }
        }
    }

    /// Takes a block of features at a time, so that what it writes stays in the L1 cache.
    fn gather(&self, table: &[f32], rows: &[u32], output: &mut [f32]) {
        const BLOCK: usize = 64;
        const CHUNK_LEN: usize = 64 * BLOCK;
        let (batch, features) = (rows.len(), output.len() / rows.len());
        self.parallel_map(output.chunks_mut(CHUNK_LEN * batch).enumerate(), |(chunk, output)| {
            for (first, block) in (chunk * CHUNK_LEN..).step_by(BLOCK).zip(output.chunks_mut(BLOCK * batch)) {
                // The rows lie anywhere, so all are prefetched before any is read.
                rows.iter().for_each(|&row| prefetch(table, row as usize * features + first, BLOCK));
                for (column, &row) in rows.iter().enumerate() {
                    let values = &table[row as usize * features + first..];
                    block
                        .chunks_exact_mut(batch)
                        .zip(values)
                        .for_each(|(feature, &value)| feature[column] = value);
                }
            }
        });
    }

    /// Writes the rows of `batch` into `table`, `[lanes, rows, features]`, from `first_row` on, as far as they fit.
    pub fn scatter_batch(&self, batch: &Tensor, table: &Tensor, first_row: usize) -> Result<()> {
        let (lanes, features, batch_size) = get_activation_dims(batch)?;
        let row_count = table.dim(1)?;
        check_shapes("scatter_batch", &[(table, &[lanes, row_count.max(first_row + 1), features])])?;
        match self.backend {
            Backend::Reference | Backend::Cpu(_) => {
                let rows = batch.t()?.narrow(1, 0, batch_size.min(row_count - first_row))?;
                table.slice_set(&rows.contiguous()?, 1, first_row)
            }
            Backend::Cuda(ref cuda) => {
                let grid = Grid::per_value(features * batch_size, lanes);
                cuda.launch(
                    "scatter_batch",
                    grid,
                    &[batch, table, &first_row, &row_count, &features, &batch_size],
                )
            }
        }
    }

    /// Copies these `lanes` of each of `sources` into the corresponding one of `targets`.
    pub fn copy_lanes(&self, lanes: &[usize], sources: &[Tensor], targets: &[Tensor]) -> Result<()> {
        for (source, target) in sources.iter().zip(targets) {
            let lane_count = source.dim(0)?;
            check_shapes("copy_lanes", &[(target, source.dims())])?;
            if lanes.iter().any(|&lane| lane >= lane_count) {
                bail!("copy_lanes: {lanes:?} are not all among {lane_count} lanes");
            }
        }
        let mut pairs = sources.iter().zip(targets);
        match self.backend {
            Backend::Reference | Backend::Cpu(_) => pairs.try_for_each(|(source, target)| {
                lanes.iter().try_for_each(|&lane| target.slice_set(&source.narrow(0, lane, 1)?, 0, lane))
            }),
            Backend::Cuda(ref cuda) => {
                let copies =
                    pairs.map(|(source, target)| Struct::new(&[source, target, &get_lane_dims(source)?.1]));
                for copies in copies.collect::<Result<Vec<_>>>()?.chunks(MAX_COPIED_TENSORS) {
                    for lanes in lanes.chunks(MAX_COPIED_LANES) {
                        let mut padded_lanes = lanes.to_vec();
                        padded_lanes.resize(MAX_COPIED_LANES, 0);
                        let grid = Grid::new([COPY_BLOCKS, lanes.len(), 1], BLOCK_THREADS);
                        cuda.launch(
                            "copy_lanes",
                            grid,
                            &[&copies.len(), &Struct::new(&[&&padded_lanes[..], &copies])?],
                        )?;
                    }
                }
                Ok(())
            }
        }
    }

    /// Fills `part` with the features of `whole` from `first` on.
    pub(super) fn copy_features(&self, whole: &Tensor, first: usize, part: &Tensor) -> Result<()> {
        let (lanes, features, batch) = get_activation_dims(part)?;
        match self.backend {
            Backend::Reference | Backend::Cuda(_) => assign(part, &whole.narrow(1, first, features)?),
            Backend::Cpu(set) => {
                check_shapes(
                    "copy_features",
                    &[(whole, &[lanes, whole.dim(1)?.max(first + features), batch])],
                )?;
                fused!(set, lanes, [whole] -> [part], |_| part.copy_from_slice(&whole[first * batch..][..features * batch]))
            }
        }
    }
}
