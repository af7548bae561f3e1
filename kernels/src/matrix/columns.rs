//! Statistics and scaling of columns.

use candle_core::{DType, Result, Tensor};

use crate::cuda::{BLOCK_THREADS, Cuda, Grid, WARP_SIZE};
use crate::memory::{assign, borrow, check_shapes, fused};
use crate::simd::vectorized;
use crate::{Backend, Kernels};

impl Kernels {
    /// Each column's mean, and its summed squared deviation from that mean.
    pub fn compute_column_moments(&self, matrix: &Tensor) -> Result<(Vec<f64>, Vec<f64>)> {
        let (rows, columns) = matrix.dims2()?;
        if rows * columns == 0 {
            return Ok((vec![0.0; columns], vec![0.0; columns]));
        }
        match self.backend {
            Backend::Reference => {
                let matrix = matrix.to_dtype(DType::F64)?;
                let mean = matrix.mean(0)?;
                Ok((mean.to_vec1()?, matrix.broadcast_sub(&mean)?.sqr()?.sum(0)?.to_vec1()?))
            }
            Backend::Cpu(set) => {
                let matrix = borrow(matrix)?;
                let matrix = matrix.values::<f32>()?;
                // Sums of offsets from the first row do not cancel, however far the data lie from zero.
                let origin: Vec<f64> = matrix.iter().take(columns).map(|&value| value.into()).collect();
                let (mut sums, mut squares) = (vec![0.0; columns], vec![0.0; columns]);
                vectorized!(set, |_| {
                    for row in matrix.chunks_exact(columns.max(1)) {
                        for (((sum, square), origin), &value) in
                            sums.iter_mut().zip(&mut squares).zip(&origin).zip(row)
                        {
                            let offset = f64::from(value) - origin;
                            *sum += offset;
                            *square += offset * offset;
                        }
                    }
                });
                Ok(finish_moments(rows, &origin, sums, squares))
            }
            Backend::Cuda(ref cuda) => {
                /// The rows are split until there are about this many blocks, each with at least `MIN_ROWS`.
                const TARGET_BLOCKS: usize = 512;
                const MIN_ROWS: usize = 256;
                let column_groups = columns.div_ceil(WARP_SIZE);
                let splits = TARGET_BLOCKS.div_ceil(column_groups).min(rows.div_ceil(MIN_ROWS));
                let result = cuda.allocate(DType::F64, (2 * splits + 1, columns))?;
                let grid = Grid::new([column_groups, splits, 2], BLOCK_THREADS);
                cuda.launch("sum_column_offsets", grid, &[matrix, &result, &rows, &columns])?;
                let result = cuda.read::<f64>(&result)?;
                let [sums, squares] = [0, splits].map(|first_split| {
                    let sum_splits = |column| {
                        (first_split..first_split + splits)
                            .map(|split| result[split * columns + column])
                            .sum()
                    };
                    (0..columns).map(sum_splits).collect()
                });
                Ok(finish_moments(rows, &result[2 * splits * columns..], sums, squares))
            }
        }
    }

    /// `(matrix - center) · scale`, column by column, in place.
    pub fn rescale_columns(&self, matrix: &Tensor, center: &Tensor, scale: &Tensor) -> Result<()> {
        let columns = matrix.dims2()?.1;
        check_shapes("rescale_columns", &[(center, &[columns]), (scale, &[columns])])?;
        match self.backend {
            Backend::Reference => assign(matrix, &matrix.broadcast_sub(center)?.broadcast_mul(scale)?),
            Backend::Cpu(set) => {
                fused!(set, 1, [center, scale] -> [matrix], |_| {
                    for row in matrix.chunks_exact_mut(columns.max(1)) {
                        for ((value, center), scale) in row.iter_mut().zip(center).zip(scale) {
                            *value = (*value - center) * scale;
                        }
                    }
                })
            }
            Backend::Cuda(ref cuda) => {
                let grid = Grid::per_value(matrix.elem_count(), 1);
                cuda.launch("rescale_columns", grid, &[matrix, center, scale, &matrix.dim(0)?, &columns])
            }
        }
    }
}

/// Means and summed squared deviations, from the sums and squares of `row_count` offsets from `origin`.
fn finish_moments(
    row_count: usize,
    origin: &[f64],
    sums: Vec<f64>,
    squares: Vec<f64>,
) -> (Vec<f64>, Vec<f64>) {
    let count = row_count as f64;
    let columns = origin.iter().zip(sums).zip(squares);
    columns
        .map(|((origin, sum), square)| (origin + sum / count, (square - sum * sum / count).max(0.0)))
        .unzip()
}

/// Writes the sum of the rows of `matrix` into `sums`, which is `f32` or `f64`. It adds in `f64`, in a fixed order.
pub fn launch_row_sums(cuda: &Cuda, matrix: &Tensor, sums: &Tensor) -> Result<()> {
    let (row_count, column_count) = matrix.dims2()?;
    let [single_sums, double_sums] =
        [DType::F32, DType::F64].map(|dtype| (sums.dtype() == dtype).then_some(sums));
    let grid = Grid::new([column_count.div_ceil(WARP_SIZE), 1, 1], BLOCK_THREADS);
    cuda.launch("sum_rows", grid, &[matrix, &single_sums, &double_sums, &row_count, &column_count])
}
