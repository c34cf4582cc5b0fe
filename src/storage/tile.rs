//! A scratch buffer on the stack, small enough for the L1 cache.

use super::uninit::fill_slots;
use core::mem::MaybeUninit;

#[repr(C, align(64))]
pub(crate) struct Tile<const BYTES: usize>(MaybeUninit<[u8; BYTES]>);

impl<const BYTES: usize> Tile<BYTES> {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self(MaybeUninit::uninit())
    }

    /// The number of `X` that fit. It also enforces the size and alignment limits of element types.
    pub(crate) const fn capacity<X>() -> usize {
        const {
            assert!(
                size_of::<X>() <= 256 && align_of::<X>() <= 64,
                "an element type must have a size of at most 256 bytes and an alignment of at most 64"
            );
            BYTES
                / if size_of::<X>() == 0 {
                    1
                } else {
                    size_of::<X>()
                }
        }
    }

    #[inline(always)]
    pub(crate) fn as_mut_ptr(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }

    #[inline(always)]
    pub(crate) fn fill<X: Copy>(&mut self, len: usize, value: X) -> &mut [X] {
        assert!(len <= Self::capacity::<X>());
        // SAFETY: `capacity` checked the size and the alignment.
        fill_slots(
            unsafe { core::slice::from_raw_parts_mut(self.as_mut_ptr().cast(), len) },
            value,
        )
    }
}
