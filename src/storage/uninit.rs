//! Filling uninitialised slices.

use core::mem::MaybeUninit;

/// `write_copy_of_slice` in chunks. From 2 KiB on, the C library copies with `rep movsb`, which on
/// AMD CPUs is several times slower if source and destination are misaligned by a few bytes.
#[inline(always)]
pub(crate) fn copy_run<T: Copy>(slots: &mut [MaybeUninit<T>], elements: &[T]) {
    assert!(slots.len() == elements.len());
    let chunk_len = (1024 / size_of::<T>().max(1)).max(1);
    if slots.len() <= chunk_len {
        slots.write_copy_of_slice(elements);
        return;
    }
    for (slots, elements) in slots.chunks_mut(chunk_len).zip(elements.chunks(chunk_len)) {
        slots.write_copy_of_slice(elements);
    }
}

/// Initialises `slots` with `map(x)` for each `x` of `source`, which must have the same length.
#[inline(always)]
pub(crate) fn map_into<'o, X: Copy, T>(
    slots: &'o mut [MaybeUninit<T>],
    source: &[X],
    mut map: impl FnMut(X) -> T,
) -> &'o mut [T] {
    assert!(slots.len() == source.len());
    for (slot, &x) in slots.iter_mut().zip(source) {
        slot.write(map(x));
    }
    // SAFETY: the loop wrote every slot.
    unsafe { slots.assume_init_mut() }
}

#[inline(always)]
pub(crate) fn fill_slots<T: Copy>(slots: &mut [MaybeUninit<T>], value: T) -> &mut [T] {
    slots.fill(MaybeUninit::new(value));
    // SAFETY: every slot holds `value`.
    unsafe { slots.assume_init_mut() }
}
