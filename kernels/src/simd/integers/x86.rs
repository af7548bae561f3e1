//! Integer products with AVX-512 VNNI, and with AVX2.

use std::arch::x86_64::{__cpuid, __m512i};

use pulp::cast;
use pulp::x86::{V3, V4};

use super::{Dots, Vector, each};

pulp::simd_type!({
    pub struct Features {
        pub avx512f: f!("avx512f"),
        pub avx512bw: f!("avx512bw"),
        pub avx512dq: f!("avx512dq"),
        pub avx512vl: f!("avx512vl"),
        pub avx512vnni: f!("avx512vnni"),
    }
});

#[derive(Clone, Copy, Debug)]
pub struct Vnni {
    pub simd: V4,
    pub features: Features,
}

impl Vnni {
    pub fn detect(simd: V4) -> Option<Self> {
        Some(Self { simd, features: Features::try_new()? })
    }
}

/// AMD's processors before Zen 3 multiply one vector of integers in a cycle, and two of floats.
pub fn has_two_multipliers() -> bool {
    const ZEN_3: u32 = 0xa;
    let (is_amd, extended_family) = (__cpuid(0).ebx.to_le_bytes() == *b"Auth", __cpuid(1).eax >> 20);
    !is_amd || extended_family >= ZEN_3
}

/// The compiler would split the intrinsic into a product and a sum, which take twice as long.
#[inline]
#[target_feature(enable = "avx512f,avx512vnni")]
#[allow(unsafe_code)]
fn add_pairs(mut sum: __m512i, left: __m512i, right: __m512i) -> __m512i {
    // SAFETY: the instruction touches only these registers.
    unsafe {
        std::arch::asm!(
            "vpdpwssd {}, {}, {}",
            inout(zmm_reg) sum,
            in(zmm_reg) left,
            in(zmm_reg) right,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sum
}

#[allow(unsafe_code)]
impl Dots<V4> for Vnni {
    #[inline(always)]
    fn shorts(self, left: Vector<V4>, right: Vector<V4>, sum: Vector<V4>) -> Vector<V4> {
        // SAFETY: `self` exists only where the instruction does.
        let sum = unsafe { add_pairs(cast(sum.raw), cast(left.raw), cast(right.raw)) };
        Vector::new(self.simd, cast(sum))
    }

    #[inline(always)]
    fn bytes(self, left: Vector<V4>, right: Vector<V4>, sum: Vector<V4>) -> Vector<V4> {
        // SAFETY: `self` exists only where the instruction does.
        let sum =
            unsafe { std::arch::x86_64::_mm512_dpbusd_epi32(cast(sum.raw), cast(left.raw), cast(right.raw)) };
        Vector::new(self.simd, cast(sum))
    }

    #[inline(always)]
    fn to_f32(self, sum: Vector<V4>) -> Vector<V4> {
        Vector::new(self.simd, self.simd.convert_i32x16_to_f32x16(cast(sum.raw)))
    }

    #[inline(always)]
    fn unzip(self, first: Vector<V4>, second: Vector<V4>) -> (Vector<V4>, Vector<V4>) {
        let (even, odd): ([u32; 16], [u32; 16]) = (each(|at| 2 * at as u32), each(|at| 2 * at as u32 + 1));
        let (first, second) = (cast(first.raw), cast(second.raw));
        let even = self.simd.avx512f._mm512_permutex2var_ps(first, cast(even), second);
        let odd = self.simd.avx512f._mm512_permutex2var_ps(first, cast(odd), second);
        (Vector::new(self.simd, cast(even)), Vector::new(self.simd, cast(odd)))
    }
}

impl Dots<V3> for V3 {
    #[inline(always)]
    fn shorts(self, left: Vector<V3>, right: Vector<V3>, sum: Vector<V3>) -> Vector<V3> {
        let products = self.multiply_wrapping_add_adjacent_i16x16(cast(left.raw), cast(right.raw));
        Vector::new(self, cast(self.wrapping_add_i32x8(cast(sum.raw), products)))
    }

    #[inline(always)]
    fn bytes(self, left: Vector<V3>, right: Vector<V3>, sum: Vector<V3>) -> Vector<V3> {
        let pairs = self.multiply_saturating_add_adjacent_i8x32(cast(left.raw), cast(right.raw));
        self.shorts(Vector::new(self, cast(pairs)), Vector::new(self, cast(self.splat_i16x16(1))), sum)
    }

    #[inline(always)]
    fn to_f32(self, sum: Vector<V3>) -> Vector<V3> {
        Vector::new(self, self.convert_i32x8_to_f32x8(cast(sum.raw)))
    }

    #[inline(always)]
    fn unzip(self, first: Vector<V3>, second: Vector<V3>) -> (Vector<V3>, Vector<V3>) {
        let (first, second) = (cast(first.raw), cast(second.raw));
        let even = self.avx._mm256_shuffle_ps::<0b10_00_10_00>(first, second);
        let odd = self.avx._mm256_shuffle_ps::<0b11_01_11_01>(first, second);
        let even = self.avx2._mm256_permute4x64_pd::<0b11_01_10_00>(cast(even));
        let odd = self.avx2._mm256_permute4x64_pd::<0b11_01_10_00>(cast(odd));
        (Vector::new(self, cast(even)), Vector::new(self, cast(odd)))
    }
}
