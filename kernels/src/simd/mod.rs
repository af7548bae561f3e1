//! Instruction sets, and the building blocks that fused operations share.

pub mod integers;
pub mod math;
pub mod tile;
mod vector;

pub use integers::Integers;
pub use vector::{Vector, add_scaled, load, nth, store, vectors, vectors_mut};

#[derive(Clone, Copy, Debug)]
pub enum InstructionSet {
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    #[cfg(target_arch = "aarch64")]
    Neon(pulp::aarch64::Neon),
    /// Four values wide, like NEON, in whatever the compiler makes of it.
    Portable,
    /// AVX-512's width and tiles, so that they are tested on machines that lack it.
    #[cfg(test)]
    PortableWide,
}

impl InstructionSet {
    /// Those that this processor has, the widest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V4::try_new().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            pulp::aarch64::Neon::try_new().map(Self::Neon),
            Some(Self::Portable),
            #[cfg(test)]
            Some(Self::PortableWide),
        ]
        .into_iter()
        .flatten()
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "neon",
            Self::Portable => "portable",
            #[cfg(test)]
            Self::PortableWide => "portable, 16 wide",
        }
    }
}

/// Compiles the body once for each instruction set and runs the chosen one.
///
/// Only inlined code gets the instruction set, hence `#[inline(always)]` on all that a body calls.
macro_rules! vectorized {
    ($set:expr, |$simd:pat_param| $body:expr) => {{
        use $crate::simd::{InstructionSet, vectorized};
        match $set {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512(set) => vectorized!(@on set, $simd, $body),
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2(set) => vectorized!(@on set, $simd, $body),
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon(set) => vectorized!(@on set, $simd, $body),
            InstructionSet::Portable => vectorized!(@on pulp::Scalar128b, $simd, $body),
            #[cfg(test)]
            InstructionSet::PortableWide => vectorized!(@on pulp::Scalar512b, $simd, $body),
        }
    }};
    (@on $set:expr, $simd:pat_param, $body:expr) => {
        pulp::Simd::vectorize($set, $crate::simd::called_once(#[inline(always)] || {
            let $simd = $set;
            $body
        }))
    };
}
pub(crate) use vectorized;

/// A closure that could be called twice would be called through a shim, which need not be inlined.
#[inline(always)]
pub fn called_once<T, Body: FnOnce() -> T>(body: Body) -> Body {
    body
}

/// Runs `work` with denormal numbers read and written as zero. The velocities of dead units decay into
/// that range, where some processors are a hundred times slower.
#[allow(unsafe_code)]
pub fn with_denormals_flushed<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the compiler may fold constants as if denormals were kept. Nothing here indexes or branches
    // unsafely on a float, so the only effect is on values below 1e-38. The mode is restored afterwards.
    unsafe { no_denormals::no_denormals(work) }
}

/// Prefetches the cache lines of `values[start..start + count]`. The range may lie outside `values`.
#[inline(always)]
#[allow(unsafe_code, unused_variables)]
pub fn prefetch(values: &[f32], start: usize, count: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in 0..count.div_ceil(crate::memory::LINE) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        let address = values.as_ptr().wrapping_add(start + line * crate::memory::LINE);
        // SAFETY: a prefetch is a hint. It reads nothing and cannot fault, whatever the address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }
}
