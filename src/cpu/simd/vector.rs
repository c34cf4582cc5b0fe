//! Vectors of `f32` or `f64`, for the few loops that the compiler does not vectorise well enough.

use core::any::TypeId;
use fearless_simd::{Simd, SimdBase, SimdFloatElement};

/// The widest vector of a SIMD level.
pub(crate) type Vector<S, F> = <F as SimdFloatElement>::Native<S>;

#[inline(always)]
pub(crate) const fn lanes<S: Simd, F: SimdFloatElement>() -> usize {
    Vector::<S, F>::LEN
}

/// Casts `elements` to the concrete type `F`. Panics unless `T` is `F`.
#[inline(always)]
pub(crate) fn cast_slice<T: 'static, F: 'static>(elements: &[T]) -> &[F] {
    assert!(TypeId::of::<T>() == TypeId::of::<F>());
    // SAFETY: `T` and `F` are the same type.
    unsafe { &*(elements as *const [T] as *const [F]) }
}

/// `cast_slice` for a mutable slice.
#[cfg(feature = "std")]
#[inline(always)]
pub(crate) fn cast_slice_mut<T: 'static, F: 'static>(elements: &mut [T]) -> &mut [F] {
    assert!(TypeId::of::<T>() == TypeId::of::<F>());
    // SAFETY: `T` and `F` are the same type.
    unsafe { &mut *(elements as *mut [T] as *mut [F]) }
}

/// # Safety
///
/// `source` must be readable for `V::LEN` initialised elements.
#[inline(always)]
pub(crate) unsafe fn load<S: Simd, V: SimdBase<S>>(simd: S, source: *const V::Element) -> V {
    // SAFETY: `source` is readable for `V::LEN` elements.
    V::from_slice(simd, unsafe { core::slice::from_raw_parts(source, V::LEN) })
}

/// # Safety
///
/// `destination` must be writable for `V::LEN` elements.
#[inline(always)]
pub(crate) unsafe fn store<S: Simd, V: SimdBase<S>>(destination: *mut V::Element, vector: V) {
    // SAFETY: `destination` is writable for `V::LEN` elements, and cannot overlap the local
    // `vector`.
    unsafe { destination.copy_from_nonoverlapping(vector.as_slice().as_ptr(), V::LEN) }
}

/// Prefetches a cache line into the L2 cache. `_address` need not be valid.
#[cfg(feature = "std")]
#[inline(always)]
pub(crate) fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing, and SSE is part of x86-64.
    unsafe {
        core::arch::x86_64::_mm_prefetch::<{ core::arch::x86_64::_MM_HINT_T1 }>(_address.cast())
    }
}
