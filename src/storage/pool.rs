//! The memory pool: blocks in size classes, with bounded free lists.
//!
//! For a small tensor, the system allocator would take longer than the op. For a large one, so
//! would the page faults of newly mapped memory.

use super::cache::{self, Cache};
use crate::error::{ErrorKind, ShapeError};
use crate::unwind::throw;
use std::alloc::{self, Layout};
use std::cell::RefCell;
use std::ptr::NonNull;
use std::sync::Mutex;

/// A cache line, and the widest vector.
pub(crate) const ALIGNMENT: usize = 64;

const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Blocks up to this size are cached by the thread that freed them.
pub(crate) const MAX_SMALL_BYTES: usize = 256 << 10;

/// The most bytes of small blocks that one thread retains.
const THREAD_CACHE_BYTES: usize = 4 << 20;

/// Sizes up to this can be added and rounded without overflow.
pub(crate) const MAX_BYTES: usize = isize::MAX as usize / 2;

thread_local! {
    static SMALL_BLOCKS: RefCell<FreeLists> = const { RefCell::new(FreeLists::EMPTY) };
}

static LARGE_BLOCKS: Mutex<FreeLists> = Mutex::new(FreeLists::EMPTY);

/// Returns the freed buffers, the packed weights and the idle arenas of compiled functions to the allocator.
/// [`Compiled::clear_plans`](crate::Compiled::clear_plans) frees plans.
///
/// ```
/// # use shapewise::prelude::*;
/// let kept = ones([1000, 1000]) * 2.0;
/// shapewise::clear_caches();
/// assert_eq!(kept[[0, 0]], 2.0);
/// ```
pub fn clear_caches() {
    // The registered caches release their blocks into the pool, so they are cleared first.
    cache::clear_registered();
    with_large_blocks(FreeLists::clear);
    _ = SMALL_BLOCKS.try_with(|free_lists| free_lists.borrow_mut().clear());
}

impl Cache {
    /// Sets the maximum size in bytes; 0 disables the cache. Lowering a limit calls [`clear_caches`].
    pub fn set_limit(self, bytes: usize) {
        if bytes < self.replace_limit(bytes) {
            clear_caches();
        }
    }
}

/// The bytes of `len` elements of `size` bytes.
#[inline(always)]
#[track_caller]
pub(crate) fn count_bytes(len: usize, size: usize) -> usize {
    let bytes = len.saturating_mul(size);
    if bytes >= MAX_BYTES {
        throw_out_of_memory(len as u128 * size as u128);
    }
    bytes
}

#[cold]
#[track_caller]
fn throw_out_of_memory(bytes: u128) -> ! {
    throw(ShapeError::with_kind(
        ErrorKind::OutOfMemory,
        format_args!("cannot allocate {bytes} bytes: the tensor is too large for memory"),
    ))
}

/// A block size. There are four classes per power of two, so a block is at most 25% too large.
#[derive(Clone, Copy)]
pub(crate) struct SizeClass(u8);

impl SizeClass {
    /// The smallest class that holds `bytes`, which must be at least `ALIGNMENT`.
    #[inline]
    pub(crate) fn for_bytes(bytes: usize) -> Self {
        let shift = (bytes - 1).ilog2() - 2;
        Self((4 * shift as usize + ((bytes - 1) >> shift) - 4) as u8)
    }

    #[inline]
    fn bytes(self) -> usize {
        (5 + self.0 as usize % 4) << (self.0 / 4)
    }

    fn layout(self) -> Layout {
        let alignment = if self.bytes() < 2 * HUGE_PAGE_BYTES {
            ALIGNMENT
        } else {
            HUGE_PAGE_BYTES
        };
        Layout::from_size_align(self.bytes(), alignment)
            .expect("a class holds at most a quarter more than `MAX_BYTES`")
    }
}

/// For each class, a list that is linked through the first word of each block.
struct FreeLists {
    heads: [NextBlock; 256],
    bytes: usize,
}

type NextBlock = Option<NonNull<u8>>;

// SAFETY: the lists own their blocks, and no other pointer to them is in use.
unsafe impl Send for FreeLists {}

impl FreeLists {
    const EMPTY: Self = Self {
        heads: [None; 256],
        bytes: 0,
    };

    #[inline]
    fn pop(&mut self, class: SizeClass) -> NextBlock {
        let head = &mut self.heads[usize::from(class.0)];
        let block = (*head)?;
        // SAFETY: `push` wrote the next pointer to the first word of `block`.
        *head = unsafe { block.cast().read() };
        self.bytes -= class.bytes();
        Some(block)
    }

    /// Returns whether it took ownership of `block`.
    ///
    /// # Safety
    ///
    /// As for `release`.
    #[inline]
    unsafe fn push(&mut self, block: NonNull<u8>, class: SizeClass, limit: usize) -> bool {
        // The address sanitizer can only see a use after free if the block is really freed.
        if class.bytes() > limit || cfg!(shapewise_sanitize) {
            return false;
        }
        if self.bytes + class.bytes() > limit {
            // Size classes that are no longer in use must not occupy the cache indefinitely.
            self.clear();
        }
        // SAFETY: the list now owns `block`, which is aligned and larger than a pointer.
        unsafe {
            block
                .cast()
                .write(self.heads[usize::from(class.0)].replace(block))
        };
        self.bytes += class.bytes();
        true
    }

    fn clear(&mut self) {
        self.free(0..=u8::MAX);
    }

    #[cold]
    fn free(&mut self, classes: std::ops::RangeInclusive<u8>) {
        for class in classes.map(SizeClass) {
            while let Some(block) = self.pop(class) {
                // SAFETY: `allocate` allocated `block` with the layout of `class`.
                unsafe { alloc::dealloc(block.as_ptr(), class.layout()) };
            }
        }
    }
}

impl Drop for FreeLists {
    fn drop(&mut self) {
        self.clear();
    }
}

/// Returns an uninitialised block of `class`.
pub(crate) fn acquire(class: SizeClass) -> NonNull<u8> {
    let cached = match class.bytes() {
        ..=MAX_SMALL_BYTES => SMALL_BLOCKS
            .try_with(|free_lists| free_lists.borrow_mut().pop(class))
            .unwrap_or(None),
        _ => with_large_blocks(|free_lists| free_lists.pop(class)),
    };
    cached.unwrap_or_else(|| allocate(class))
}

/// `acquire` for short-lived use: it may return a block of up to four times the size, with its
/// class. On a miss it frees the smaller blocks that the new one can replace, so a sequence of
/// growing ops retains only its largest block.
#[inline]
pub(crate) fn acquire_temporary(class: SizeClass) -> (NonNull<u8>, SizeClass) {
    if class.bytes() <= MAX_SMALL_BYTES {
        return (acquire(class), class);
    }
    let cached = with_large_blocks(|free_lists| {
        let mut larger = (class.0..=class.0.saturating_add(8)).map(SizeClass);
        let reused = larger.find_map(|class| Some((free_lists.pop(class)?, class)));
        if reused.is_none() {
            free_lists.free(class.0 - 8..=class.0);
        }
        reused
    });
    cached.unwrap_or_else(|| (allocate(class), class))
}

#[cold]
fn with_large_blocks<R>(f: impl FnOnce(&mut FreeLists) -> R) -> R {
    f(&mut cache::lock(&LARGE_BLOCKS))
}

#[inline(never)]
fn allocate(class: SizeClass) -> NonNull<u8> {
    let layout = class.layout();
    let block = allocate_or_throw(layout.size(), || {
        // SAFETY: no class has size 0.
        NonNull::new(unsafe { alloc::alloc(layout) })
    });
    if layout.align() == HUGE_PAGE_BYTES {
        prefer_huge_pages(block.as_ptr(), layout.size());
    }
    block
}

/// Calls `attempt`. On failure it clears the caches, retries once, and then throws `OutOfMemory`.
pub(crate) fn allocate_or_throw<R>(bytes: usize, mut attempt: impl FnMut() -> Option<R>) -> R {
    attempt()
        .or_else(|| {
            clear_caches();
            attempt()
        })
        .unwrap_or_else(|| throw_out_of_memory(bytes as u128))
}

/// `Vec::with_capacity`, with the failure handling of `allocate_or_throw`.
pub(crate) fn allocate_vec<T>(capacity: usize) -> Vec<T> {
    let mut elements = Vec::new();
    reserve(&mut elements, capacity);
    elements
}

/// `vec![value; len]`, with the failure handling of `allocate_or_throw`.
pub(crate) fn allocate_filled<T: Clone>(value: T, len: usize) -> Vec<T> {
    let mut elements = allocate_vec(len);
    elements.resize(len, value);
    elements
}

/// `Vec::reserve`, with the failure handling of `allocate_or_throw`.
pub(crate) fn reserve<T>(elements: &mut Vec<T>, additional: usize) {
    allocate_or_throw(count_bytes(additional, size_of::<T>()), || {
        elements.try_reserve(additional).ok()
    });
}

/// With small pages, faulting a block in takes ten times as long as writing it.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub(crate) fn prefer_huge_pages(block: *mut u8, bytes: usize) {
    let leading_bytes = block.addr().wrapping_neg() % HUGE_PAGE_BYTES;
    let aligned_bytes = bytes.saturating_sub(leading_bytes) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    #[cfg(target_os = "linux")]
    if aligned_bytes > 0 {
        // SAFETY: `MADV_HUGEPAGE` changes no contents, and fails harmlessly for unmapped addresses.
        unsafe {
            libc::madvise(
                block.wrapping_add(leading_bytes).cast(),
                aligned_bytes,
                libc::MADV_HUGEPAGE,
            )
        };
    }
}

/// # Safety
///
/// `block` must come from `acquire` or `acquire_temporary` with `class`, and must not be used
/// again.
#[inline]
pub(crate) unsafe fn release(block: NonNull<u8>, class: SizeClass) {
    // SAFETY: `block` was allocated with the layout of `class`, and is either cached or freed,
    // once.
    unsafe {
        let is_cached = match class.bytes() {
            ..=MAX_SMALL_BYTES => SMALL_BLOCKS
                .try_with(|free_lists| {
                    free_lists
                        .borrow_mut()
                        .push(block, class, THREAD_CACHE_BYTES)
                })
                .unwrap_or(false),
            _ => with_large_blocks(|free_lists| {
                free_lists.push(block, class, Cache::Buffers.limit())
            }),
        };
        if !is_cached {
            alloc::dealloc(block.as_ptr(), class.layout());
        }
    }
}
