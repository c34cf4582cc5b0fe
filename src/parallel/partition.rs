//! Partitioning of a loop among threads. No result depends on the partition.

#[cfg(feature = "std")]
use super::thread_pool::{self, num_threads};
use core::ops::Range;

/// The minimum work for each thread. The unit of work is one element of an addition.
const WORK_PER_THREAD: usize = 1 << 15;

/// How many threads a job of this size should use.
#[inline]
pub(crate) fn choose_thread_count(work: usize) -> usize {
    match work / WORK_PER_THREAD {
        0 | 1 => 1,
        thread_count => thread_count.min(num_threads()),
    }
}

/// Calls `body` on disjoint ranges that cover `0..task_count`.
#[inline]
pub(crate) fn split(task_count: usize, work: usize, body: &(dyn Fn(Range<usize>) + Sync)) {
    match choose_thread_count(work).min(task_count) {
        0 => {}
        #[cfg(feature = "std")]
        thread_count @ 2.. => thread_pool::run(thread_count, task_count, work, body),
        _ => body(0..task_count),
    }
}

/// Calls `body` on disjoint chunks of whole rows that cover `items`, with the index of each chunk's
/// first row.
#[inline]
pub(crate) fn split_slice<X: Send>(
    items: &mut [X],
    row_len: usize,
    work: usize,
    body: impl Fn(usize, &mut [X]) + Sync,
) {
    if choose_thread_count(work) == 1 {
        return body(0, items);
    }
    assert!(items.len().is_multiple_of(row_len));
    let base = SharedPtr(items.as_mut_ptr());
    split(items.len() / row_len, work, &|rows| {
        // SAFETY: the ranges are disjoint and in bounds, and `items` is borrowed throughout.
        let chunk = unsafe {
            core::slice::from_raw_parts_mut(
                base.get().add(rows.start * row_len),
                rows.len() * row_len,
            )
        };
        body(rows.start, chunk);
    });
}

/// `split_slice` for items that can themselves be parallelised. `work` is that of one item. The
/// third argument of `body` is the work estimate for nested parallelism; it is 0 when the batch
/// itself is parallelised.
pub(crate) fn split_batch<X: Send>(
    items: &mut [X],
    item_len: usize,
    work: usize,
    body: impl Fn(usize, &mut [X], usize) + Sync,
) {
    let item_count = items.len() / item_len;
    let total_work = work.saturating_mul(item_count);
    if item_count >= 4 * choose_thread_count(total_work)
        || item_count.is_multiple_of(choose_thread_count(total_work))
        || choose_thread_count(work) == 1
    {
        split_slice(items, item_len, total_work, |first, items| {
            body(first, items, 0)
        });
    } else {
        body(0, items, work);
    }
}

/// A pointer through which several threads write disjoint elements.
pub(crate) struct SharedPtr<X>(pub *mut X);

// SAFETY: dereferencing the pointer requires `unsafe`, and each use states why its elements are
// disjoint from those of other threads.
unsafe impl<X: Send> Sync for SharedPtr<X> {}

impl<X> SharedPtr<X> {
    #[inline(always)]
    pub(crate) fn get(&self) -> *mut X {
        self.0
    }
}

#[cfg(not(feature = "std"))]
fn num_threads() -> usize {
    1
}
