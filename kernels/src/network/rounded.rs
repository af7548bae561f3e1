//! The operands of a product, rounded to bytes.
//!
//! Each row of the left operand and each column of the right has its own quantization step, set by its largest value.

use pulp::Simd;

use crate::memory::{Aligned, LINE};
use crate::simd::integers::{Bytes, Dots, pack, pack_parts, pack_row};
use crate::simd::tile::{self, Left, MAX_ROWS, Tile, each, get_row_indices};
use crate::simd::{Vector, load, store};

/// The left operand is unsigned: its steps are counted from this zero, and reach one less either way.
const LEFT_ZERO: f32 = 64.0;
const LEFT_STEPS: f32 = LEFT_ZERO - 1.0;
const RIGHT_STEPS: f32 = 127.0;
/// Zeros are rounded as if their largest were this.
const TINY: f32 = 1e-30;

/// A left operand. Each word holds a value from each quarter of the summed axis.
#[derive(Default)]
pub struct Rows {
    pub words: Aligned,
    row_len: usize,
    pub stride: usize,
    pub steps: Vec<f32>,
}

impl Rows {
    /// For sums along the rows, which are `len` long.
    #[inline(always)]
    pub fn round_along<S: Simd>(&mut self, simd: S, values: &[f32], len: usize) {
        let count = values.len() / len;
        self.clear(count, len.div_ceil(4));
        // Each row is measured a turn early, so that packing never waits for its scale.
        let mut next = largest(simd, &values[..len]);
        for (number, words) in self.words.chunks_exact_mut(self.stride).enumerate() {
            let size = next;
            if number + 1 < count {
                next = largest(simd, &values[(number + 1) * len..][..len]);
            }
            self.steps.push(size * LEFT_STEPS.recip());
            // Past the row's end, the other operand is zero.
            pack_row::<S, 4>(simd, &values[number * len..], len, [LEFT_STEPS / size, LEFT_ZERO], words);
        }
    }

    /// For sums down the first `requested` columns.
    #[inline(always)]
    pub fn round_across<S: Simd>(&mut self, simd: S, values: &[f32], len: usize, requested: usize) {
        let count = values.len() / len;
        let quarter = count.div_ceil(4);
        self.clear(quarter, requested);
        self.steps.resize(count, 0.0);
        for (first, words) in self.words.chunks_exact_mut(self.stride).enumerate() {
            let numbers: [_; 4] = each(|part| (first + part * quarter).min(count - 1));
            let rows: [_; 4] = each(|part| &values[numbers[part] * len..]);
            let mut scales = [Vector::splat(simd, 0.0); 4];
            for part in 0..4 {
                let size = largest(simd, &rows[part][..requested]);
                self.steps[numbers[part]] = size * LEFT_STEPS.recip();
                scales[part] = Vector::splat(simd, LEFT_STEPS / size);
            }
            pack_parts(simd, rows, scales, LEFT_ZERO, &mut words[..requested.next_multiple_of(S::F32_LANES)]);
        }
    }

    fn clear(&mut self, rows: usize, row_len: usize) {
        (self.row_len, self.stride) = (row_len, row_len.next_multiple_of(LINE));
        self.words.resize(rows * self.stride);
        self.steps.clear();
    }

    /// The product of a tile of rows from `first` and a strip.
    #[inline(always)]
    pub fn times<S: Simd>(
        &self,
        simd: S,
        dots: impl Dots<S>,
        first: usize,
        strip: &Strip,
        on_step: impl Fn(usize),
    ) -> Tile<S> {
        let left =
            Left { depth: self.row_len, ..Left::rows(&self.words, self.stride, first, self.steps.len()) };
        let mut tile = strip.multiplied_by(simd, dots, left, on_step);
        let numbers: [_; MAX_ROWS] = get_row_indices(first, self.steps.len());
        tile.update(|row, _, sum| sum * Vector::splat(simd, self.steps[numbers[row]]));
        tile
    }
}

#[inline(always)]
fn largest<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let (pairs, odd) = S::as_simd_f32s(values).0.as_chunks();
    // The last vector overlaps the one before, which is quicker than a partial load.
    let mut largest = load(simd, &values[values.len().saturating_sub(S::F32_LANES)..]).abs();
    for &[first, second] in pairs {
        largest = largest.max(Vector::new(simd, first).abs().max(Vector::new(simd, second).abs()));
    }
    if let &[last] = odd {
        largest = largest.max(Vector::new(simd, last).abs());
    }
    largest.max(Vector::splat(simd, TINY)).largest()
}

/// One tile's width of a right operand.
#[derive(Default)]
pub struct Strip {
    /// A row that cancels [`LEFT_ZERO`], a row of steps, and then the words.
    values: Aligned,
}

impl Strip {
    /// Takes `count` rows that start `stride` apart, each times its `factor`.
    #[inline(always)]
    pub fn round<S: Simd>(
        &mut self,
        simd: S,
        dots: impl Dots<S>,
        values: &[f32],
        [count, stride]: [usize; 2],
        factor: impl Fn(usize) -> f32,
    ) {
        let (width, quarter, zero) = (tile::width::<S>(), count.div_ceil(4), Vector::splat(simd, 0.0));
        self.values.resize((2 + quarter) * width);
        let left_zeros = pack(simd, [zero; 4], [zero; 4], LEFT_ZERO);
        for half in [0, S::F32_LANES] {
            let parts = |k: usize| -> [_; 4] {
                each(
                    #[inline(always)]
                    |part| match k + part * quarter {
                        row if row < count => {
                            load(simd, &values[row * stride + half..][..S::F32_LANES])
                                * Vector::splat(simd, factor(row))
                        }
                        _ => zero,
                    },
                )
            };
            let (mut largest, mut offset) = (Vector::splat(simd, TINY), zero);
            for k in 0..quarter {
                let [a, b, c, d] = parts(k);
                largest = largest.max(a.abs().max(b.abs()).max(c.abs().max(d.abs())));
            }
            let scale = Vector::splat(simd, RIGHT_STEPS) / largest;
            for k in 0..quarter {
                let word = pack(simd, parts(k), [scale; 4], 0.0);
                offset = dots.bytes(left_zeros, word, offset);
                store(&mut self.values[(2 + k) * width + half..], word);
            }
            let negated = simd.sub_u32s(simd.splat_u32s(0), simd.transmute_u32s_f32s(offset.raw));
            store(&mut self.values[half..], Vector::new(simd, simd.transmute_f32s_u32s(negated)));
            store(&mut self.values[width + half..], largest / Vector::splat(simd, RIGHT_STEPS));
        }
    }

    /// `left · self`, in units of the left operand's steps.
    #[inline(always)]
    pub fn multiplied_by<S: Simd>(
        &self,
        simd: S,
        dots: impl Dots<S>,
        left: Left,
        on_step: impl Fn(usize),
    ) -> Tile<S> {
        let width = tile::width::<S>();
        let mut tile = Tile::repeating(simd, &self.values[..width]);
        tile.add_product_by(Bytes(dots), left, &self.values[2 * width..], width, on_step);
        let steps = Tile::repeating(simd, &self.values[width..2 * width]);
        tile.update(|row, half, sum| dots.to_f32(sum) * steps.sums[row][half]);
        tile
    }
}
