//! Byte views of elements, for file I/O.

use crate::element::{DType, Primitive};

pub(crate) fn bytes_of<T: Primitive>(elements: &[T]) -> &[u8] {
    assert!(T::DTYPE.is_some());
    // SAFETY: a type with a dtype is built in, and has no padding.
    unsafe { core::slice::from_raw_parts(elements.as_ptr().cast(), size_of_val(elements)) }
}

/// Calls `fill` to write the bytes of `elements` in the given byte order. Any nonzero byte is
/// `true`.
pub(crate) fn fill_bytes<T: Primitive, E>(
    elements: &mut [T],
    is_big_endian: bool,
    fill: impl FnOnce(&mut [u8]) -> Result<(), E>,
) -> Result<(), E> {
    /// Makes the bytes valid elements, even if `fill` panics.
    struct NormalizeOnDrop<'a>(&'a mut [u8], DType);

    impl Drop for NormalizeOnDrop<'_> {
        fn drop(&mut self) {
            if self.1 == DType::Bool {
                self.0.iter_mut().for_each(|byte| *byte = (*byte).min(1));
            }
        }
    }

    let len = size_of_val(elements);
    let dtype = DType::of::<T>();
    // SAFETY: a type with a dtype has no padding. Only `bool` has invalid bit patterns, which
    // `NormalizeOnDrop` replaces before the borrow ends.
    let bytes = unsafe { core::slice::from_raw_parts_mut(elements.as_mut_ptr().cast(), len) };
    let guard = NormalizeOnDrop(bytes, dtype);
    fill(guard.0)?;
    if is_big_endian != cfg!(target_endian = "big") {
        swap_bytes::<T>(guard.0);
    }
    Ok(())
}

/// Reverses the bytes of each element, or of each component of a complex element.
pub(crate) fn swap_bytes<T: Primitive>(bytes: &mut [u8]) {
    let is_complex = matches!(DType::of::<T>(), DType::Complex32 | DType::Complex64);
    let width = size_of::<T>() / if is_complex { 2 } else { 1 };
    bytes.chunks_exact_mut(width).for_each(<[u8]>::reverse);
}
