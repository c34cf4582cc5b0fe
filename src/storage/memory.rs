//! A reference-counted allocation for heap tensors.
//!
//! An `Arc` would take a second allocation or two atomic writes to drop, which is most of the time
//! of a small op.

use super::PackedWeightCache;
use super::pool::{self, ALIGNMENT, SizeClass};
use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering, fence};

const PAGE_BYTES: usize = 4096;

/// Staggers large tensors within their pages, to avoid 4K aliasing. An op whose input and output
/// are a whole number of pages apart takes a third longer, as its loads falsely depend on its
/// stores.
fn next_page_offset() -> usize {
    static OFFSET: AtomicUsize = AtomicUsize::new(0);
    OFFSET.fetch_add(23 * ALIGNMENT, Ordering::Relaxed) % PAGE_BYTES
}

/// The start of each block. The elements follow it, unless `owner` holds them.
struct Header {
    references: AtomicUsize,
    class: SizeClass,
    is_writable: bool,
    /// The size of the elements in bytes, whether they are in this block or in `owner`.
    bytes: usize,
    /// Keeps externally allocated elements alive.
    owner: Option<Arc<dyn Any + Send + Sync>>,
    packed_cache: PackedWeightCache,
}

pub struct Memory(NonNull<Header>);

// SAFETY: the count is atomic, and the owner is `Send` and `Sync`.
unsafe impl Send for Memory {}
// SAFETY: shared access changes only the atomic count and the synchronised `packed_cache`.
unsafe impl Sync for Memory {}

impl Memory {
    #[inline(always)]
    fn new(bytes: usize) -> Self {
        const { assert!(size_of::<Header>() <= ALIGNMENT) }
        let class = SizeClass::for_bytes(ALIGNMENT + bytes);
        let header = pool::acquire(class).cast();
        // SAFETY: the block is aligned, and holds at least a header.
        unsafe {
            header.write(Header {
                references: AtomicUsize::new(1),
                class,
                is_writable: true,
                bytes,
                owner: None,
                packed_cache: PackedWeightCache::default(),
            })
        };
        Self(header)
    }

    /// Allocates `len` uninitialised elements.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn allocate<T>(len: usize) -> (Self, NonNull<T>) {
        const {
            assert!(
                align_of::<T>() <= ALIGNMENT,
                "the alignment of an element type must be at most 64 bytes"
            )
        }
        let bytes = pool::count_bytes(len, size_of::<T>());
        let (capacity, page_offset) = if bytes < 16 * PAGE_BYTES {
            (bytes, 0)
        } else {
            (bytes + PAGE_BYTES, next_page_offset())
        };
        let memory = Self::new(capacity);
        // SAFETY: the block has `ALIGNMENT + capacity` bytes, and `page_offset <= capacity`.
        let elements = unsafe { memory.0.byte_add(ALIGNMENT + page_offset) }.cast();
        (memory, elements)
    }

    /// Keeps `owner` alive, without accessing it.
    pub(crate) fn with_owner(
        owner: Arc<dyn Any + Send + Sync>,
        bytes: usize,
        is_writable: bool,
    ) -> Self {
        let mut memory = Self::new(0);
        // SAFETY: `memory` is the only reference to the new header.
        let header = unsafe { memory.0.as_mut() };
        (header.owner, header.bytes, header.is_writable) = (Some(owner), bytes, is_writable);
        memory
    }

    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: the header lives while any reference does.
        unsafe { self.0.as_ref() }
    }

    /// Whether the elements are writable and unshared. If so, it invalidates their packed forms.
    #[inline]
    pub(crate) fn acquire_exclusive(&mut self) -> bool {
        let header = self.header();
        let is_exclusive = header.is_writable & (header.references.load(Ordering::Acquire) == 1);
        if is_exclusive {
            header.packed_cache.clear();
        }
        is_exclusive
    }

    /// The address that identifies the allocation, and the number of bytes that it keeps alive.
    pub(crate) fn get_address_and_size(&self) -> (usize, usize) {
        (self.0.addr().get(), self.header().bytes)
    }

    #[cfg(feature = "cuda")]
    pub(crate) fn get_owner<Owner: Any>(&self) -> Option<&Owner> {
        self.header().owner.as_ref()?.downcast_ref()
    }

    pub(crate) fn packed_cache(&self) -> &PackedWeightCache {
        &self.header().packed_cache
    }
}

impl Clone for Memory {
    #[inline]
    fn clone(&self) -> Self {
        // Only leaked clones can reach this count, and an overflow would free live memory.
        if self.header().references.fetch_add(1, Ordering::Relaxed) > isize::MAX as usize {
            std::process::abort();
        }
        Self(self.0)
    }
}

impl Drop for Memory {
    #[inline]
    fn drop(&mut self) {
        let references = &self.header().references;
        // The only reference cannot be cloned meanwhile, so it needs no atomic write.
        if references.load(Ordering::Acquire) != 1 {
            if references.fetch_sub(1, Ordering::Release) != 1 {
                return;
            }
            fence(Ordering::Acquire);
        }
        // SAFETY: this was the last reference.
        unsafe { free(self.0) }
    }
}

/// # Safety
///
/// The block must come from `Memory::new`, and have no reference left.
#[inline(never)]
unsafe fn free(header: NonNull<Header>) {
    // SAFETY: `Memory::new` initialised the header and acquired the block with `class`, and no
    // reference to it remains.
    unsafe {
        let Header {
            class,
            owner,
            packed_cache,
            ..
        } = header.read();
        pool::release(header.cast(), class);
        drop((owner, packed_cache));
    }
}
