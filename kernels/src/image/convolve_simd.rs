//! A FLIM layer on the CPU.

use pulp::Simd;

use super::SlidingWindow;
use super::cook_toom::CookToom;
use crate::memory::Aligned;
use crate::simd::tile::{self, Left, MAX_ROWS, Strips, Tile, get_row_indices};
use crate::simd::{Vector, add_scaled, load, store, vectors_mut};

/// How many vectors of each row are mixed together.
const MIX_VECTOR_COUNT: usize = 6;

/// It computes only the responses that a pool reads, a row of pools at a time, and takes
/// the rows of one pool together by Cook-Toom filtering.
pub struct Layer {
    scheme: CookToom,
    kernel: SlidingWindow,
    pool: SlidingWindow,
    filter_count: usize,
    /// For each of the scheme's products, its mix of the filters' rows.
    filters: Vec<Strips>,
    /// The center, repeated along a row of the image.
    center: Vec<f32>,
    /// Where in a row each needed response begins, and the runs of values that it covers from there.
    starts: Vec<usize>,
    runs: Vec<usize>,
    run_len: usize,
    /// The pool that each needed response feeds, as `(response, pool)`.
    pool_inputs: Vec<(usize, usize)>,
    centered: Aligned,
    mixed_rows: Aligned,
    mixed_len: usize,
    products: Aligned,
    row_maxima: Aligned,
}

impl Layer {
    #[inline(always)]
    pub fn new<S: Simd>(
        simd: S,
        center: &[f32],
        filters: &[f32],
        width: usize,
        kernel: SlidingWindow,
        pool: SlidingWindow,
    ) -> Self {
        let (bands, filter_row) = (center.len(), kernel.size * center.len());
        let scheme = CookToom::new(if pool.dilation == kernel.dilation { pool.size } else { 1 }, kernel.size);
        let filter_count = filters.len() / (kernel.size * filter_row);
        let mut mixed_filters = Vec::new();
        for coefficients in &scheme.filter {
            let (mut mixed, mut strips) = (vec![0.0; filter_count * filter_row], Strips::default());
            for (mixed, filter) in
                mixed.chunks_exact_mut(filter_row).zip(filters.chunks_exact(kernel.size * filter_row))
            {
                for (&coefficient, row) in coefficients.iter().zip(filter.chunks_exact(filter_row)) {
                    add_scaled(mixed, coefficient, row);
                }
            }
            strips.fill(simd, &mixed, filter_row);
            mixed_filters.push(strips);
        }

        let pools = 0..pool.get_output_length(kernel.get_output_length(width));
        let read = pools.flat_map(|offset| {
            (0..pool.size).map(move |cell| (offset * pool.stride + cell * pool.dilation, offset))
        });
        let mut columns: Vec<_> = read.clone().map(|(column, _)| column).collect();
        columns.sort_unstable();
        columns.dedup();
        let mixed_len = (width * bands).next_multiple_of(MIX_VECTOR_COUNT * S::F32_LANES);
        let run_count = if kernel.dilation == 1 { 1 } else { kernel.size };
        Self {
            kernel,
            pool,
            filter_count,
            filters: mixed_filters,
            center: center.repeat(width),
            starts: columns.iter().map(|column| column * bands).collect(),
            runs: (0..run_count).map(|run| run * kernel.dilation * bands).collect(),
            run_len: filter_row / run_count,
            pool_inputs: read
                .map(|(column, offset)| (columns.partition_point(|&other| other < column), offset))
                .collect(),
            centered: Aligned::zeros(scheme.input.len() * MIX_VECTOR_COUNT * S::F32_LANES),
            mixed_rows: Aligned::zeros(scheme.input.len() * mixed_len),
            mixed_len,
            products: Aligned::zeros(scheme.input.len() * MAX_ROWS * tile::width::<S>()),
            row_maxima: Aligned::zeros((columns.len() + MAX_ROWS) * tile::width::<S>()),
            scheme,
        }
    }

    /// Raises `cells` to the largest response in their pools.
    #[inline(always)]
    pub fn pool_row<S: Simd>(&mut self, simd: S, image: &[f32], cells: &mut [f32]) {
        let group_rows = self.scheme.output.len();
        for first in (0..self.pool.size).step_by(group_rows) {
            // A last, short group moves back over rows already seen, which a maximum does not mind.
            let first = first.min(self.pool.size - group_rows);
            self.mix_rows(simd, &image[first * self.pool.dilation * self.center.len()..]);
            for filter in (0..self.filter_count).step_by(tile::width::<S>()) {
                for response in (0..self.starts.len()).step_by(tile::rows::<S>()) {
                    self.compute_responses(simd, response, filter);
                }
                let count = tile::width::<S>().min(self.filter_count - filter);
                for &(response, pool) in &self.pool_inputs {
                    let cell = &mut cells[pool * self.filter_count + filter..][..count];
                    let row_maxima = &self.row_maxima[response * tile::width::<S>()..][..tile::width::<S>()];
                    for (cell, row_maxima) in
                        cell.chunks_mut(S::F32_LANES).zip(row_maxima.chunks_exact(S::F32_LANES))
                    {
                        store(cell, load(simd, cell).max(load(simd, row_maxima)));
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn mix_rows<S: Simd>(&mut self, simd: S, image: &[f32]) {
        let (row_len, count) = (self.center.len(), self.scheme.input.len());
        for offset in (0..row_len).step_by(MIX_VECTOR_COUNT * S::F32_LANES) {
            let centered = vectors_mut(simd, &mut self.centered).as_chunks_mut::<MIX_VECTOR_COUNT>().0;
            for (row, centered) in centered.iter_mut().enumerate().take(count) {
                let pixels = &image[row * self.kernel.dilation * row_len..];
                for (vector, centered) in centered.iter_mut().enumerate() {
                    let offset = (offset + vector * S::F32_LANES).min(row_len);
                    *centered = (load(simd, &pixels[offset..]) - load(simd, &self.center[offset..])).raw;
                }
            }
            for (mixed, coefficients) in
                self.mixed_rows.chunks_exact_mut(self.mixed_len).zip(&self.scheme.input)
            {
                let mixed = vectors_mut(simd, &mut mixed[offset..][..MIX_VECTOR_COUNT * S::F32_LANES]);
                for (mixed, sum) in mixed.iter_mut().zip(mix::<S, MIX_VECTOR_COUNT>(
                    simd,
                    coefficients,
                    &self.centered,
                    MIX_VECTOR_COUNT,
                )) {
                    *mixed = sum.raw;
                }
            }
        }
    }

    /// For a tile of responses and filters, notes the largest response among the rows taken together.
    #[inline(always)]
    fn compute_responses<S: Simd>(&mut self, simd: S, response: usize, filter: usize) {
        let (width, tile_len) = (tile::width::<S>(), tile::rows::<S>() * tile::width::<S>());
        let starts = get_row_indices(response, self.starts.len()).map(|response| self.starts[response]);
        let rows = self.mixed_rows.chunks_exact(self.mixed_len).zip(&self.filters);
        for ((values, filters), product) in rows.zip(self.products.chunks_exact_mut(tile_len)) {
            let mut tile = Tile::zero(simd);
            let left = Left { values, starts, runs: &self.runs, depth: self.run_len, step: 1 };
            tile.add_product(left, filters.at(simd, filter), width);
            tile.store(product, width, MAX_ROWS);
        }
        let row_maxima = vectors_mut(simd, &mut self.row_maxima[response * width..][..tile_len]);
        for (row, coefficients) in self.scheme.output.iter().enumerate() {
            let responses =
                mix::<S, { 2 * MAX_ROWS }>(simd, coefficients, &self.products, 2 * tile::rows::<S>());
            for (row_maxima, response) in row_maxima.iter_mut().zip(responses) {
                *row_maxima = if row == 0 { response.raw } else { simd.max_f32s(response.raw, *row_maxima) };
            }
        }
    }
}

/// The sum of each of `coefficients` times its run of `len` vectors in `values`.
#[inline(always)]
fn mix<S: Simd, const N: usize>(simd: S, coefficients: &[f32], values: &[f32], len: usize) -> [Vector<S>; N] {
    let mut sums = [Vector::splat(simd, 0.0); N];
    for (&coefficient, run) in coefficients.iter().zip(S::as_simd_f32s(values).0.chunks_exact(len)) {
        if coefficient != 0.0 {
            for offset in 0..len {
                sums[offset] =
                    Vector::splat(simd, coefficient).mul_add(Vector::new(simd, run[offset]), sums[offset]);
            }
        }
    }
    sums
}
