//! Products of matrices with long rows.

use candle_core::{Result, Tensor, bail};
use pulp::Simd;

use crate::cuda::{BLOCK_THREADS, Grid};
use crate::memory::{check_shapes, fused};
use crate::simd::tile::{DOT_LEFT, DOT_RIGHT, dot_products, get_row_indices};
use crate::simd::{Vector, add_scaled};
use crate::{Backend, Kernels};

/// Long rows are taken this many values at a time, so that what is reused stays in cache.
const CHUNK_LEN: usize = 1024;
/// How many rows of the right operand are reused together.
const PANEL: usize = 32 * DOT_RIGHT;

/// CUDA multiplies by this many rows, as a linear head has, without cuBLAS. A row's products then do not depend on its batch.
const MAX_HEAD_ROWS: usize = 32;

impl Kernels {
    /// `left · rightᵀ`. Given one tensor twice, it computes half of the result and mirrors it.
    pub fn compute_inner_products(&self, left: &Tensor, right: &Tensor) -> Result<Tensor> {
        let ((left_rows, len), right_rows) = (left.dims2()?, right.dim(0)?);
        check_shapes("inner_products", &[(right, &[right_rows, len])])?;
        if len == 0 {
            bail!("inner_products: the rows are empty");
        }
        match self.backend {
            Backend::Cuda(ref cuda) if right_rows <= MAX_HEAD_ROWS => {
                let products = self.allocate((left_rows, right_rows))?;
                let grid = Grid::new([left_rows, right_rows, 1], BLOCK_THREADS);
                cuda.launch("compute_inner_products", grid, &[left, right, &products, &len])
                    .map(|()| products)
            }
            Backend::Reference | Backend::Cuda(_) => left.matmul(&right.t()?),
            Backend::Cpu(set) => {
                let (result, symmetric) = (self.zeros((left_rows, right_rows))?, left.id() == right.id());
                let products = &result;
                fused!(set, 1, [left, right] -> [products], |simd| inner_products(simd, left, right, len, symmetric, products))?;
                Ok(result)
            }
        }
    }

    /// `coefficients · rows`. It is quickest when few coefficients are nonzero.
    pub fn mix_rows(&self, coefficients: &Tensor, rows: &Tensor) -> Result<Tensor> {
        let ((mixes, count), len) = (coefficients.dims2()?, rows.dim(1)?);
        check_shapes("mix_rows", &[(rows, &[count, len])])?;
        match self.backend {
            Backend::Reference | Backend::Cuda(_) => coefficients.matmul(rows),
            Backend::Cpu(set) => {
                let result = self.zeros((mixes, len))?;
                let mixed = &result;
                fused!(set, 1, [coefficients, rows] -> [mixed], |_| {
                    for row in 0..count {
                        for mix in 0..mixes {
                            add_scaled(&mut mixed[mix * len..][..len], coefficients[mix * count + row], &rows[row * len..]);
                        }
                    }
                })?;
                Ok(result)
            }
        }
    }
}

#[inline(always)]
fn inner_products<S: Simd>(
    simd: S,
    left: &[f32],
    right: &[f32],
    len: usize,
    symmetric: bool,
    products: &mut [f32],
) {
    let (left_rows, right_rows) = (left.len() / len, right.len() / len);
    for start in (0..len).step_by(CHUNK_LEN) {
        let chunk = CHUNK_LEN.min(len - start);
        for panel in (0..right_rows).step_by(PANEL) {
            for first_left in (0..left_rows).step_by(DOT_LEFT) {
                let end = if symmetric { right_rows.min(first_left + DOT_LEFT) } else { right_rows };
                for first_right in (panel..end.min(panel + PANEL)).step_by(DOT_RIGHT) {
                    let mut sums = [[Vector::splat(simd, 0.0); DOT_RIGHT]; DOT_LEFT];
                    let lefts =
                        get_row_indices(first_left, left_rows).map(|row| &left[row * len + start..][..chunk]);
                    let rights = get_row_indices(first_right, right_rows)
                        .map(|row| &right[row * len + start..][..chunk]);
                    dot_products(simd, &mut sums, lefts, rights);
                    for (sums, row) in sums.into_iter().zip(first_left..left_rows) {
                        for (sum, column) in sums.into_iter().zip(first_right..right_rows) {
                            products[row * right_rows + column] += sum.sum();
                        }
                    }
                }
            }
        }
    }
    if symmetric {
        for row in 0..left_rows {
            for column in 0..row {
                products[column * right_rows + row] = products[row * right_rows + column];
            }
        }
    }
}
