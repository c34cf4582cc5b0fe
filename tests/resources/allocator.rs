//! An allocator that counts, and that can fail.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub const MIB: usize = 1 << 20;

thread_local! {
    pub static COUNT: Cell<usize> = const { Cell::new(0) };
}

static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);
static PEAK_BYTES: AtomicUsize = AtomicUsize::new(0);
static LIMIT_BYTES: AtomicUsize = AtomicUsize::new(usize::MAX);

pub fn get_live_mib() -> usize {
    LIVE_BYTES.load(Relaxed) / MIB
}

pub fn get_peak_mib() -> usize {
    PEAK_BYTES.load(Relaxed) / MIB
}

/// An allocation of at least 1 MiB fails if it would take the total above the limit.
pub fn set_limit_mib(limit: usize) {
    LIMIT_BYTES.store(limit * MIB, Relaxed);
}

struct CountingAllocator;

// SAFETY: it passes every call that it does not fail on to the system's allocator.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        COUNT.set(COUNT.get() + 1);
        if layout.size() >= MIB
            && LIVE_BYTES.load(Relaxed) + layout.size() > LIMIT_BYTES.load(Relaxed)
        {
            return std::ptr::null_mut();
        }
        PEAK_BYTES.fetch_max(
            LIVE_BYTES.fetch_add(layout.size(), Relaxed) + layout.size(),
            Relaxed,
        );
        // SAFETY: the caller guarantees that `layout` has a nonzero size.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller guarantees that `block` came from `alloc`, and so from `System`, with `layout`.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;
