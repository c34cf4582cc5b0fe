//! Run-time choice of the instruction set.
//!
//! A loop is written once, over single elements or short arrays. `dispatch!` has it compiled for
//! each level, and the compiler vectorises each copy.

pub(crate) mod lanes;
pub(crate) mod vector;

use fearless_simd::Level;

/// `dispatch!(|simd, FMA| body)` runs `body` with the best instruction set. `simd` is a token of
/// `fearless_simd`, and the constant `FMA` says whether multiply-adds are fused.
///
/// Everything that `body` calls in its loops must be `#[inline(always)]`.
macro_rules! dispatch {
    (|$simd:pat_param, $fma:ident| $body:expr) => {{
        let level = $crate::cpu::simd::level();
        #[cfg(target_arch = "x86_64")]
        let result = if let Some(token) = level.as_avx512() {
            dispatch!(@with token, true, $simd, $fma, $body)
        } else if let Some(token) = level.as_avx2() {
            dispatch!(@with token, true, $simd, $fma, $body)
        } else {
            // A copy for SSE4.2 would add a third to the build, for CPUs from before 2013.
            let token = level.as_sse2().expect("SSE2 is part of x86-64");
            dispatch!(@with token, false, $simd, $fma, $body)
        };
        #[cfg(not(target_arch = "x86_64"))]
        let result = fearless_simd::dispatch!(level, token => {
            dispatch!(@with token, $crate::element::math::BASELINE_FMA, $simd, $fma, $body)
        });
        result
    }};
    (@with $token:ident, $fused:expr, $simd:pat_param, $fma:ident, $body:expr) => {{
        #[allow(dead_code)]
        const $fma: bool = $fused && cfg!(feature = "std");
        let $simd = $token;
        fearless_simd::Simd::vectorize($token, #[inline(always)] || $body)
    }};
}
pub(crate) use dispatch;

/// Like `dispatch!`, with the instruction set that the build target guarantees. It needs no call.
macro_rules! baseline {
    (|$simd:pat_param, $fma:ident| $body:expr) => {{
        let level = fearless_simd::Level::baseline();
        #[allow(dead_code)]
        const $fma: bool = $crate::element::math::BASELINE_FMA;
        #[cfg(target_arch = "x86_64")]
        let result = {
            let $simd = level.as_sse2().expect("SSE2 is part of x86-64");
            $body
        };
        #[cfg(not(target_arch = "x86_64"))]
        let result = fearless_simd::dispatch!(level, $simd => $body);
        result
    }};
}
pub(crate) use baseline;

#[cfg(not(feature = "std"))]
#[inline(always)]
pub(crate) fn level() -> Level {
    Level::baseline()
}

#[cfg(feature = "std")]
pub use detected::*;

#[cfg(feature = "std")]
mod detected {
    use super::Level;
    use std::sync::atomic::AtomicU8;
    use std::sync::atomic::Ordering::Relaxed;

    /// An instruction set that the kernels are compiled for.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
    #[non_exhaustive]
    pub enum SimdLevel {
        /// What the build's target guarantees: SSE2 on x86-64, and NEON on AArch64.
        Baseline,
        /// AVX2 with FMA.
        Avx2,
        /// AVX-512, as in Ice Lake and Zen 4.
        Avx512,
    }

    static LIMIT: AtomicU8 = AtomicU8::new(SimdLevel::Avx512 as u8);

    /// Limits the kernels to an instruction set, for tests and benchmarks.
    ///
    /// ```
    /// # use shapewise::*;
    /// limit_simd_level(SimdLevel::Baseline);
    /// assert_eq!(simd_level(), SimdLevel::Baseline);
    /// ```
    pub fn limit_simd_level(limit: SimdLevel) {
        LIMIT.store(limit as u8, Relaxed);
    }

    /// The instruction set that the kernels use: the CPU's best, unless it is limited.
    pub fn simd_level() -> SimdLevel {
        match level() {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) => SimdLevel::Avx512,
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) => SimdLevel::Avx2,
            _ => SimdLevel::Baseline,
        }
    }

    #[inline]
    pub(crate) fn level() -> Level {
        let best = Level::new();
        match LIMIT.load(Relaxed) {
            limit if limit == SimdLevel::Baseline as u8 => Level::baseline(),
            #[cfg(target_arch = "x86_64")]
            limit if limit == SimdLevel::Avx2 as u8 => best.as_avx2().map_or(best, Level::Avx2),
            _ => best,
        }
    }
}
