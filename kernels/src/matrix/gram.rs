//! The inner products of a matrix's rows with each other, of which only half need computing.

use candle_core::{DType, Result, Tensor, bail};
use pulp::Simd;

use crate::cuda::Grid;
use crate::memory::{assign, borrow, check_shapes, write};
use crate::simd::tile::{self, Left, MAX_ROWS, Strips, Tile};
use crate::simd::{load, store, vectorized};
use crate::{Backend, Kernels};

/// So many values of a strip of rows fill most of the first-level cache, and of a panel the second.
const DEPTH: usize = 192;
const PANEL: usize = 384;

impl Kernels {
    /// Adds `rows · rowsᵀ` to `sums`, on the diagonal and to its right.
    pub fn add_gram(&self, rows: &Tensor, sums: &Tensor) -> Result<()> {
        let (count, len) = rows.dims2()?;
        check_shapes("add_gram", &[(sums, &[count, count])])?;
        if count * len == 0 {
            bail!("add_gram: the matrix is empty");
        }
        match self.backend {
            Backend::Reference => {
                let indices = self.get_index_tensor(count)?;
                let upper = indices.unsqueeze(1)?.broadcast_le(&indices)?.to_dtype(DType::F32)?;
                assign(sums, &(sums + (rows.matmul(&rows.t()?)? * upper)?)?)
            }
            Backend::Cpu(set) => {
                let rows = borrow(rows)?;
                let rows = rows.values()?;
                write([sums], |[sums]| {
                    self.parallel_map(sums.chunks_mut(PANEL * count).enumerate(), |(panel, sums)| {
                        vectorized!(set, |simd| add_panel(
                            simd,
                            &rows[panel * PANEL * len..],
                            len,
                            sums,
                            count
                        ));
                    });
                })
            }
            Backend::Cuda(ref cuda) => {
                let products = rows.matmul(&rows.t()?)?;
                cuda.launch(
                    "add_upper_triangle",
                    Grid::per_value(count * count, 1),
                    &[&products, sums, &count],
                )
            }
        }
    }
}

/// `rows` start with the panel's own, and `sums` are the panel's rows of the result, each `count` long.
#[inline(always)]
fn add_panel<S: Simd>(simd: S, rows: &[f32], len: usize, sums: &mut [f32], count: usize) {
    let (height, columns, width) = (sums.len() / count, rows.len() / len, tile::width::<S>());
    let (mut panel, mut some, mut strip) = (Vec::new(), Vec::new(), Strips::default());
    let mut products = vec![0.0; MAX_ROWS * width];
    for start in (0..len).step_by(DEPTH) {
        let depth = DEPTH.min(len - start);
        let gather = |target: &mut Vec<f32>, first: usize, count: usize| {
            target.clear();
            rows.chunks_exact(len)
                .skip(first)
                .take(count)
                .for_each(|row| target.extend(&row[start..][..depth]));
        };
        gather(&mut panel, 0, height);
        for column in (0..columns).step_by(width) {
            gather(&mut some, column, width);
            strip.fill(simd, &some, depth);
            for first in (0..height.min(column + width)).step_by(tile::rows::<S>()) {
                let mut tile = Tile::zero(simd);
                tile.add_product(Left::rows(&panel, depth, first, height), strip.at(simd, 0), width);
                tile.store(&mut products, width, MAX_ROWS);
                for (row, products) in
                    (first..height).zip(products.chunks_exact(width)).take(tile::rows::<S>())
                {
                    let sums = &mut sums[row * count + count - columns + column..(row + 1) * count];
                    if row <= column && width <= sums.len() {
                        for offset in [0, S::F32_LANES] {
                            let sum = load(simd, &sums[offset..width]) + load(simd, &products[offset..]);
                            store(&mut sums[offset..width], sum);
                        }
                    } else {
                        let pairs = sums.iter_mut().zip(products).skip(row.saturating_sub(column));
                        pairs.for_each(|(sum, product)| *sum += product);
                    }
                }
            }
        }
    }
}
