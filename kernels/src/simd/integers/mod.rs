//! Integer products, of which one instruction does two or four times as many as of `f32`.
//!
//! Small integers are packed into the 32 bits of an `f32`, along the summed axis, and so are their sums. So the one
//! register tile serves them too, at a half or a quarter of the depth.

#[cfg(target_arch = "x86_64")]
mod x86;

use pulp::Simd;

use super::tile::{MAX_ROWS, Multiply, each};
use super::{InstructionSet, Vector, load, vectors_mut};

/// The instructions that a processor has for them.
#[derive(Clone, Copy, Debug)]
pub enum Integers {
    #[cfg(target_arch = "x86_64")]
    Vnni(x86::Vnni),
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    #[cfg(not(target_arch = "x86_64"))]
    #[allow(dead_code)]
    Absent(&'static std::convert::Infallible),
}

impl Integers {
    /// None where they would be no faster than `f32`.
    pub fn for_set(set: InstructionSet) -> Option<Self> {
        match set {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512(simd) => {
                Some(x86::Vnni::detect(simd).map_or(Self::Avx2(*simd), Self::Vnni))
            }
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2(simd) => x86::has_two_multipliers().then_some(Self::Avx2(simd)),
            _ => None,
        }
    }
}

/// Like `vectorized!`, for a body that also gets [`Dots`].
macro_rules! in_integers {
    ($integers:expr, |$simd:ident, $dots:ident| $body:expr) => {{
        match $integers {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Integers::Vnni($dots) => $dots.features.vectorize($crate::simd::called_once(
                #[inline(always)]
                || {
                    let $simd = $dots.simd;
                    $body
                },
            )),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Integers::Avx2($dots) => $crate::simd::vectorized!(@on $dots, $simd, $body),
            #[cfg(not(target_arch = "x86_64"))]
            $crate::simd::Integers::Absent($dots) => $crate::simd::vectorized!(@on pulp::Scalar128b, $simd, $body),
        }
    }};
}
pub(crate) use in_integers;

pub trait Dots<S: Simd>: Copy {
    /// Adds the products of two pairs of `i16`.
    fn shorts(self, left: Vector<S>, right: Vector<S>, sum: Vector<S>) -> Vector<S>;

    /// Adds the products of four `u8` below 128 and four `i8`. With larger ones AVX2 would saturate.
    fn bytes(self, left: Vector<S>, right: Vector<S>, sum: Vector<S>) -> Vector<S>;

    fn to_f32(self, sum: Vector<S>) -> Vector<S>;

    /// The values at the even positions of two vectors laid end to end, and those at the odd ones.
    fn unzip(self, first: Vector<S>, second: Vector<S>) -> (Vector<S>, Vector<S>);

    /// Joins all the values of each row into one, in a third of the steps that the rows would take one by one.
    #[inline(always)]
    fn reduce_rows(
        self,
        mut rows: [Vector<S>; MAX_ROWS],
        join: impl Fn(Vector<S>, Vector<S>) -> Vector<S>,
    ) -> Vector<S> {
        for level in 1..=S::F32_LANES.ilog2() {
            for pair in 0..(MAX_ROWS >> level).max(1) {
                let (even, odd) = self.unzip(rows[2 * pair], rows[2 * pair + 1]);
                rows[pair] = join(even, odd);
            }
        }
        rows[0]
    }
}

#[derive(Clone, Copy)]
pub struct Shorts<D>(pub D);

#[derive(Clone, Copy)]
pub struct Bytes<D>(pub D);

impl<S: Simd, D: Dots<S>> Multiply<S> for Shorts<D> {
    #[inline(always)]
    fn mul_add(self, left: Vector<S>, right: Vector<S>, sum: Vector<S>) -> Vector<S> {
        self.0.shorts(left, right, sum)
    }
}

impl<S: Simd, D: Dots<S>> Multiply<S> for Bytes<D> {
    #[inline(always)]
    fn mul_add(self, left: Vector<S>, right: Vector<S>, sum: Vector<S>) -> Vector<S> {
        self.0.bytes(left, right, sum)
    }
}

/// Rounds `part · scale + zero` for each of the parts, and packs them. Each must fit in its share of 32 bits.
#[inline(always)]
pub fn pack<S: Simd, const N: usize>(
    simd: S,
    parts: [Vector<S>; N],
    scales: [Vector<S>; N],
    zero: f32,
) -> Vector<S> {
    // A float of this size has no fraction, and its low bits are those of the integer that was added to it.
    const ROUNDER: f32 = (3 << 22) as f32;
    let (bits, mut word) = (32 / N as u32, simd.splat_u32s(0));
    for (index, (part, scale)) in (0..).zip(parts.into_iter().zip(scales)) {
        let rounded = simd.transmute_u32s_f32s(part.mul_add(scale, Vector::splat(simd, ROUNDER + zero)).raw);
        let placed = simd.wrapping_dyn_shl_u32s(rounded, simd.splat_u32s(index * bits));
        word =
            simd.or_u32s(word, simd.and_u32s(placed, simd.splat_u32s(((1 << bits) - 1) << (index * bits))));
    }
    Vector::new(simd, simd.transmute_f32s_u32s(word))
}

/// Packs the values at each position in the parts into one of `words`, which are whole vectors. A part that runs out
/// gives zeros.
#[inline(always)]
pub fn pack_parts<S: Simd, const N: usize>(
    simd: S,
    parts: [&[f32]; N],
    scales: [Vector<S>; N],
    zero: f32,
    words: &mut [f32],
) {
    let whole = parts.iter().fold(words.len(), |least, part| least.min(part.len())) / S::F32_LANES;
    let vectors: [_; N] = each(|part| &S::as_simd_f32s(parts[part]).0[..whole]);
    let words = vectors_mut(simd, words);
    for (at, word) in words[..whole].iter_mut().enumerate() {
        *word = pack(simd, each(|part| Vector::new(simd, vectors[part][at])), scales, zero).raw;
    }
    for (at, word) in words.iter_mut().enumerate().skip(whole) {
        let ends = each(
            #[inline(always)]
            |part| load(simd, parts[part].get(at * S::F32_LANES..).unwrap_or_default()),
        );
        *word = pack(simd, ends, scales, zero).raw;
    }
}

/// Packs the first `len` of `values` as `N` parts. What follows them fills the last part, and the last vector runs
/// over into the `words` that follow.
#[inline(always)]
pub fn pack_row<S: Simd, const N: usize>(
    simd: S,
    values: &[f32],
    len: usize,
    [scale, zero]: [f32; 2],
    words: &mut [f32],
) {
    let part_len = len.div_ceil(N);
    let parts: [_; N] = each(|part| values.get(part * part_len..).unwrap_or_default());
    pack_parts(
        simd,
        parts,
        [Vector::splat(simd, scale); N],
        zero,
        &mut words[..part_len.next_multiple_of(S::F32_LANES)],
    );
}

/// Other processors have no such products here. With this, the code that uses them still compiles there.
#[cfg(not(target_arch = "x86_64"))]
impl<S: Simd> Dots<S> for &std::convert::Infallible {
    fn shorts(self, _: Vector<S>, _: Vector<S>, _: Vector<S>) -> Vector<S> {
        match *self {}
    }

    fn bytes(self, _: Vector<S>, _: Vector<S>, _: Vector<S>) -> Vector<S> {
        match *self {}
    }

    fn to_f32(self, _: Vector<S>) -> Vector<S> {
        match *self {}
    }

    fn unzip(self, _: Vector<S>, _: Vector<S>) -> (Vector<S>, Vector<S>) {
        match *self {}
    }
}
