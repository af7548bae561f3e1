//! A vector of `f32` with operators, so that fused arithmetic reads like the formula.

use std::ops::{Add, AddAssign, Div, Mul, Sub};

use pulp::Simd;

#[derive(Clone, Copy)]
pub struct Vector<S: Simd> {
    simd: S,
    pub raw: S::f32s,
}

impl<S: Simd> Vector<S> {
    #[inline(always)]
    pub fn new(simd: S, raw: S::f32s) -> Self {
        Self { simd, raw }
    }

    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self::new(simd, simd.splat_f32s(value))
    }

    /// `self * factor + term`, in one instruction where there is one.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        Self::new(self.simd, self.simd.mul_add_e_f32s(self.raw, factor.raw, term.raw))
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        Self::new(self.simd, self.simd.min_f32s(self.raw, other.raw))
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self::new(self.simd, self.simd.max_f32s(self.raw, other.raw))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self::new(self.simd, self.simd.abs_f32s(self.raw))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self::new(self.simd, self.simd.sqrt_f32s(self.raw))
    }

    /// `then` where `self > other`, and `otherwise` elsewhere.
    #[inline(always)]
    pub fn if_above(self, other: Self, then: Self, otherwise: Self) -> Self {
        let above = self.simd.greater_than_f32s(self.raw, other.raw);
        Self::new(self.simd, self.simd.select_f32s(above, then.raw, otherwise.raw))
    }

    /// Adds `term` where `value > limit`. AVX-512 can mask the sum itself; other sets do best to mask the term.
    #[inline(always)]
    pub fn add_where_above(&mut self, value: Self, limit: Self, term: Self) {
        *self = match S::F32_LANES {
            16 => value.if_above(limit, *self + term, *self),
            _ => *self + value.if_above(limit, term, Self::splat(self.simd, 0.0)),
        };
    }

    #[inline(always)]
    pub fn sum(self) -> f32 {
        self.simd.reduce_sum_f32s(self.raw)
    }

    #[inline(always)]
    pub fn least(self) -> f32 {
        self.simd.reduce_min_f32s(self.raw)
    }

    #[inline(always)]
    pub fn largest(self) -> f32 {
        self.simd.reduce_max_f32s(self.raw)
    }
}

macro_rules! operator {
    ($trait:ident, $method:ident, $instruction:ident) => {
        impl<S: Simd> $trait for Vector<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::new(self.simd, self.simd.$instruction(self.raw, other.raw))
            }
        }
    };
}
operator!(Add, add, add_f32s);
operator!(Sub, sub, sub_f32s);
operator!(Mul, mul, mul_f32s);
operator!(Div, div, div_f32s);

impl<S: Simd> AddAssign for Vector<S> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

/// The vector at the start of `values`, with zeros where they run out.
#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f32]) -> Vector<S> {
    let raw = match values.get(..S::F32_LANES) {
        Some(whole) => S::as_simd_f32s(whole).0[0],
        None => simd.partial_load_f32s(values),
    };
    Vector::new(simd, raw)
}

/// The vector with this number, among the whole ones in `values`.
#[inline(always)]
pub fn nth<S: Simd>(simd: S, values: &[f32], number: usize) -> Vector<S> {
    Vector::new(simd, S::as_simd_f32s(values).0[number])
}

/// Stores as much of the vector as fits at the start of `values`.
#[inline(always)]
pub fn store<S: Simd>(values: &mut [f32], vector: Vector<S>) {
    match values.get_mut(..S::F32_LANES) {
        Some(whole) => S::as_mut_simd_f32s(whole).0[0] = vector.raw,
        None => vector.simd.partial_store_f32s(values, vector.raw),
    }
}

/// The whole vectors in `values`.
#[inline(always)]
pub fn vectors<S: Simd>(simd: S, values: &[f32]) -> impl Iterator<Item = Vector<S>> {
    S::as_simd_f32s(values).0.iter().map(
        #[inline(always)]
        move |&raw| Vector::new(simd, raw),
    )
}

/// Mutable access to the whole vectors in `values`.
#[inline(always)]
pub fn vectors_mut<S: Simd>(_: S, values: &mut [f32]) -> &mut [S::f32s] {
    S::as_mut_simd_f32s(values).0
}

/// `sums += factor · values`, skipped where the factor is zero.
#[inline(always)]
pub fn add_scaled(sums: &mut [f32], factor: f32, values: &[f32]) {
    if factor != 0.0 {
        for (sum, value) in sums.iter_mut().zip(values) {
            *sum += factor * value;
        }
    }
}
