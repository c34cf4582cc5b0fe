//! Scratch buffers from the memory pool, so that a repeated op does not allocate.

use super::pool::{self, ALIGNMENT, SizeClass};
use super::uninit::fill_slots;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

/// Uninitialised items, aligned to a cache line.
pub(crate) struct Scratch<X> {
    items: NonNull<[MaybeUninit<X>]>,
    class: SizeClass,
}

// SAFETY: it owns its items, as a `Box` does.
unsafe impl<X: Send> Send for Scratch<X> {}
// SAFETY: shared access gives only shared references to the items.
unsafe impl<X: Sync> Sync for Scratch<X> {}

impl<X: Copy> Scratch<X> {
    #[inline]
    pub(crate) fn new(len: usize) -> Self {
        Self::from_block(len, pool::acquire_temporary)
    }

    /// For items that outlive an op, and so must not occupy a larger block than they need.
    pub(crate) fn exact(len: usize) -> Self {
        Self::from_block(len, |class| (pool::acquire(class), class))
    }

    #[inline]
    fn from_block(len: usize, acquire: impl FnOnce(SizeClass) -> (NonNull<u8>, SizeClass)) -> Self {
        const { assert!(align_of::<X>() <= ALIGNMENT) }
        let bytes = pool::count_bytes(len, size_of::<X>());
        let (block, class) = acquire(SizeClass::for_bytes(bytes.max(ALIGNMENT)));
        Self {
            items: NonNull::slice_from_raw_parts(block.cast(), len),
            class,
        }
    }

    #[inline]
    pub(crate) fn fill_all(&mut self, value: X) -> &mut [X] {
        fill_slots(self, value)
    }
}

impl<X> Deref for Scratch<X> {
    type Target = [MaybeUninit<X>];

    #[inline]
    fn deref(&self) -> &Self::Target {
        // SAFETY: `self` owns the block, which is aligned and large enough for `items`.
        unsafe { self.items.as_ref() }
    }
}

impl<X> DerefMut for Scratch<X> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        // SAFETY: as in `deref`, and `self` is borrowed exclusively.
        unsafe { self.items.as_mut() }
    }
}

impl<X> Drop for Scratch<X> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `from_block` acquired the block with this class.
        unsafe { pool::release(self.items.cast(), self.class) }
    }
}
