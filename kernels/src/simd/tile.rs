//! The two register tiles under every product.
//!
//! [`Tile`] broadcasts its left operand straight from memory, so weights, points and pixels are never
//! packed. [`dot_products`] serves where both operands run along the summed axis.

#![allow(unsafe_code)]

use std::mem::swap;

use pulp::Simd;

use super::{Vector, load, store};
use crate::memory::Aligned;

pub const MAX_ROWS: usize = 8;

/// A tile's height: with its operands, it must fit in AVX2's sixteen registers.
pub const fn rows<S: Simd>() -> usize {
    if S::F32_LANES == 8 { 6 } else { MAX_ROWS }
}

/// A tile's width: two vectors.
pub const fn width<S: Simd>() -> usize {
    2 * S::F32_LANES
}

/// A tile's height and width, where the instruction set has a name and its type has none.
pub const fn shape<S: Simd>(_: S) -> (usize, usize) {
    (rows::<S>(), width::<S>())
}

/// Like `array::from_fn`, which is not always inlined, and so may spill a tile from its registers.
#[inline(always)]
pub fn each<T: Copy, const N: usize>(item: impl Fn(usize) -> T) -> [T; N] {
    let mut items = [item(0); N];
    for (at, slot) in items.iter_mut().enumerate() {
        *slot = item(at);
    }
    items
}

/// The rows of a tile that starts at `first` of `count` rows. Past the end it repeats the last row, so
/// that no product needs a second, shorter loop.
#[inline(always)]
pub fn get_row_indices<const N: usize>(first: usize, count: usize) -> [usize; N] {
    each(|row| (first + row).min(count - 1))
}

/// Where the left operand's values are: row `r` has `values[starts[r] + run + k * step]`, for each run in
/// turn and each `k` below `depth`.
#[derive(Clone, Copy)]
pub struct Left<'a> {
    pub values: &'a [f32],
    pub starts: [usize; MAX_ROWS],
    pub runs: &'a [usize],
    pub depth: usize,
    pub step: usize,
}

impl<'a> Left<'a> {
    /// The tile of rows from `first`, in a row-major matrix.
    #[inline(always)]
    pub fn rows(values: &'a [f32], columns: usize, first: usize, count: usize) -> Self {
        let starts = each(|row| (first + row).min(count - 1) * columns);
        Self { values, starts, runs: &[0], depth: columns, step: 1 }
    }
}

/// What the 32 bits of an operand mean.
pub trait Multiply<S: Simd>: Copy {
    fn mul_add(self, left: Vector<S>, right: Vector<S>, sum: Vector<S>) -> Vector<S>;
}

/// Each is one `f32`.
#[derive(Clone, Copy)]
pub struct Singles;

impl<S: Simd> Multiply<S> for Singles {
    #[inline(always)]
    fn mul_add(self, left: Vector<S>, right: Vector<S>, sum: Vector<S>) -> Vector<S> {
        left.mul_add(right, sum)
    }
}

#[derive(Clone, Copy)]
pub struct Tile<S: Simd> {
    simd: S,
    pub sums: [[Vector<S>; 2]; MAX_ROWS],
}

impl<S: Simd> Tile<S> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self { simd, sums: [[Vector::splat(simd, 0.0); 2]; MAX_ROWS] }
    }

    /// A tile that has the start of `values` in every row.
    #[inline(always)]
    pub fn repeating(simd: S, values: &[f32]) -> Self {
        Self { simd, sums: [[load(simd, values), load(simd, &values[S::F32_LANES..])]; MAX_ROWS] }
    }

    /// A tile of these rows of the matrix whose rows start every `step` values.
    #[inline(always)]
    pub fn load(simd: S, values: &[f32], step: usize, numbers: [usize; MAX_ROWS]) -> Self {
        let mut tile = Self::zero(simd);
        for (sums, row) in tile.sums.iter_mut().zip(numbers).take(rows::<S>()) {
            let row = &values[row * step..][..width::<S>()];
            *sums = [load(simd, row), load(simd, &row[S::F32_LANES..])];
        }
        tile
    }

    /// Adds the product of `left` and the matrix whose rows start every `right_step` values in `right`.
    #[inline(always)]
    pub fn add_product(&mut self, left: Left, right: &[f32], right_step: usize) {
        self.add_product_by(Singles, left, right, right_step, |_| ());
    }

    /// Also calls `on_step` with each `k`. Prefetches made there cost nothing, whereas a burst of them
    /// between products waits for memory.
    #[inline(always)]
    pub fn add_product_by(
        &mut self,
        multiply: impl Multiply<S>,
        left: Left,
        right: &[f32],
        right_step: usize,
        on_step: impl Fn(usize),
    ) {
        let simd = self.simd;
        let Some(last) = left.depth.checked_sub(1) else { return };
        let reach =
            left.starts[..rows::<S>()].iter().fold(0, |most, &start| start.max(most)) + last * left.step;
        assert!((left.runs.len() * left.depth).saturating_sub(1) * right_step + width::<S>() <= right.len());
        let mut right = right.as_ptr();
        for &run in left.runs {
            assert!(run + reach < left.values.len());
            let starts: [_; MAX_ROWS] = each(|row| left.values.as_ptr().wrapping_add(left.starts[row] + run));
            for k in 0..left.depth {
                // SAFETY: the first assertion covers every row of `right` that the loops reach.
                let [low, high] = unsafe { right.cast::<[S::f32s; 2]>().read_unaligned() };
                for (sums, start) in self.sums.iter_mut().zip(starts).take(rows::<S>()) {
                    // SAFETY: the second assertion covers the farthest value of this run.
                    let factor = Vector::splat(simd, unsafe { start.add(k * left.step).read() });
                    sums[0] = multiply.mul_add(factor, Vector::new(simd, low), sums[0]);
                    sums[1] = multiply.mul_add(factor, Vector::new(simd, high), sums[1]);
                }
                right = right.wrapping_add(right_step);
                on_step(k);
            }
        }
    }

    /// Replaces each vector by what `change` makes of its row, its half of the row, and itself.
    #[inline(always)]
    pub fn update(&mut self, change: impl Fn(usize, usize, Vector<S>) -> Vector<S>) {
        for row in 0..rows::<S>() {
            self.sums[row] = [change(row, 0, self.sums[row][0]), change(row, 1, self.sums[row][1])];
        }
    }

    /// Stores the first `count` rows, or all if there are fewer, every `step` values in `target`.
    #[inline(always)]
    pub fn store(&self, target: &mut [f32], step: usize, count: usize) {
        for row in 0..rows::<S>() {
            if row < count {
                let target = &mut target[row * step..][..width::<S>()];
                store(target, self.sums[row][0]);
                store(&mut target[S::F32_LANES..], self.sums[row][1]);
            }
        }
    }
}

/// A matrix, transposed and cut into strips one tile wide: a right operand that is read in order.
#[derive(Default)]
pub struct Strips {
    values: Aligned,
    spare: Aligned,
    strip_len: usize,
}

impl Strips {
    /// Takes the rows of `matrix`, each `depth` long, as columns. The last strip is filled with zeros.
    #[inline(always)]
    pub fn fill<S: Simd>(&mut self, _: S, matrix: &[f32], depth: usize) {
        self.strip_len = depth * width::<S>();
        self.values.resize(matrix.len().next_multiple_of(self.strip_len));
        self.spare.resize(self.strip_len);
        let shuffles = width::<S>().ilog2();
        for (strip, rows) in self.values.chunks_exact_mut(self.strip_len).zip(matrix.chunks(self.strip_len)) {
            // 2ⁿ rows are transposed by n perfect shuffles, which vectorize. The last must end in the strip.
            let (mut interleaved, mut source) = (strip, &mut *self.spare);
            if shuffles.is_multiple_of(2) {
                swap(&mut interleaved, &mut source);
            }
            if rows.len() < source.len() {
                source[..rows.len()].copy_from_slice(rows);
                source[rows.len()..].fill(0.0);
                shuffle(source, interleaved);
            } else {
                shuffle(rows, interleaved);
            }
            for _ in 1..shuffles {
                swap(&mut interleaved, &mut source);
                shuffle(source, interleaved);
            }
        }
    }

    /// The strip whose first column is `column`.
    #[inline(always)]
    pub fn at<S: Simd>(&self, _: S, column: usize) -> &[f32] {
        &self.values[column / width::<S>() * self.strip_len..][..self.strip_len]
    }
}

/// Interleaves the two halves of `source`.
#[inline(always)]
fn shuffle(source: &[f32], interleaved: &mut [f32]) {
    let (top, bottom) = source.split_at(source.len() / 2);
    for (pair, (&top, &bottom)) in interleaved.as_chunks_mut().0.iter_mut().zip(top.iter().zip(bottom)) {
        *pair = [top, bottom];
    }
}

pub const DOT_LEFT: usize = 4;
pub const DOT_RIGHT: usize = 3;
pub type Dots<S> = [[Vector<S>; DOT_RIGHT]; DOT_LEFT];

/// Adds to `sums[l][r]`, element by element, the product of `left[l]` and `right[r]`, all of one length.
#[inline(always)]
pub fn dot_products<S: Simd>(
    simd: S,
    sums: &mut Dots<S>,
    left: [&[f32]; DOT_LEFT],
    right: [&[f32]; DOT_RIGHT],
) {
    let len = left[0].len();
    let whole = len / S::F32_LANES;
    let left_vectors: [_; DOT_LEFT] = each(|row| &S::as_simd_f32s(left[row]).0[..whole]);
    let right_vectors: [_; DOT_RIGHT] = each(|row| &S::as_simd_f32s(right[row]).0[..whole]);
    for at in 0..whole {
        for l in 0..DOT_LEFT {
            for r in 0..DOT_RIGHT {
                let (left, right) = (left_vectors[l][at], right_vectors[r][at]);
                sums[l][r] = Vector::new(simd, left).mul_add(Vector::new(simd, right), sums[l][r]);
            }
        }
    }
    let rest = whole * S::F32_LANES;
    if rest < len {
        for l in 0..DOT_LEFT {
            for r in 0..DOT_RIGHT {
                sums[l][r] = load(simd, &left[l][rest..]).mul_add(load(simd, &right[r][rest..]), sums[l][r]);
            }
        }
    }
}
