//! An allocator that records the largest allocation of each thread.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local!(static MAX_ALLOCATION_BYTES: Cell<usize> = const { Cell::new(0) });

struct TrackingAllocator;

// SAFETY: it forwards to the system's allocator.
unsafe impl GlobalAlloc for TrackingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        MAX_ALLOCATION_BYTES.set(MAX_ALLOCATION_BYTES.get().max(layout.size()));
        // SAFETY: the caller guarantees that `layout` has a nonzero size.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller guarantees that `block` came from `alloc`, and so from `System`, with `layout`.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: TrackingAllocator = TrackingAllocator;

/// Panics if `f` allocates a block of more than `limit` bytes.
#[track_caller]
pub fn with_allocation_limit<R>(limit: usize, f: impl FnOnce() -> R) -> R {
    MAX_ALLOCATION_BYTES.set(0);
    let result = f();
    assert!(
        MAX_ALLOCATION_BYTES.get() <= limit,
        "allocated {} bytes, above the limit of {limit}",
        MAX_ALLOCATION_BYTES.get()
    );
    result
}
