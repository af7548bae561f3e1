//! Elementary functions without branches or library calls, so that loops over them vectorize.
//! Each is a truncated series, good to about one part in a million.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

const MANTISSA_BITS: u32 = 23;

/// Horner's rule, with the constant term first.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut value = coefficients[N - 1];
    for power in (0..N - 1).rev() {
        value = value.mul_add(x, coefficients[power]);
    }
    value
}

/// The natural logarithm of a positive, normal number.
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    // x = mantissa * 2^exponent with the mantissa within a factor √2 of 1, where 2 atanh converges fast.
    let exponent = (x.to_bits() as i32).wrapping_sub(FRAC_1_SQRT_2.to_bits() as i32) >> MANTISSA_BITS;
    let mantissa = f32::from_bits(x.to_bits().wrapping_sub((exponent << MANTISSA_BITS) as u32));
    let z = (mantissa - 1.0) / (mantissa + 1.0);
    exponent as f32 * LN_2 + z * polynomial(z * z, [2.0, 2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0])
}

/// `e^x` for `x` up to 88. It bottoms out near 1e-38.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding this rounds to a whole number and leaves that number in the low bits.
    const ROUNDER: f32 = (3 << (MANTISSA_BITS - 1)) as f32;
    let x = if x < -87.0 { -87.0 } else { x };
    let rounded = x * LOG2_E + ROUNDER;
    let rest = x - (rounded - ROUNDER) * LN_2;
    let power_of_two = f32::from_bits((rounded.to_bits() << MANTISSA_BITS).wrapping_add(1f32.to_bits()));
    power_of_two * polynomial(rest, [1.0, 1.0, 1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0])
}

/// The sine and cosine of an angle within half a turn of zero, from those of half the angle.
#[inline(always)]
pub fn sin_cos(angle: f32) -> (f32, f32) {
    let (x, square) = (angle / 2.0, angle * angle / 4.0);
    let sine = x * polynomial(
        square,
        [1.0, -1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0, 1.0 / 362_880.0, -1.0 / 39_916_800.0],
    );
    let cosine =
        polynomial(square, [1.0, -0.5, 1.0 / 24.0, -1.0 / 720.0, 1.0 / 40_320.0, -1.0 / 3_628_800.0]);
    (2.0 * sine * cosine, 1.0 - 2.0 * sine * sine)
}
