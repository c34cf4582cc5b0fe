//! The limits of the caches, and a registry of those that hold blocks of the memory pool.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError, Weak};

/// Memory that is retained only for speed. No result depends on a cache.
///
/// ```
/// use shapewise::Cache;
///
/// Cache::PackedWeights.set_limit(1 << 30);
/// assert_eq!(Cache::PackedWeights.limit(), 1 << 30);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cache {
    /// Freed buffers above 256 KiB, for the whole process. The default limit is 256 MiB.
    Buffers,
    /// Copies of weights in the layout that matrix products and convolutions read, for the whole process.
    /// The default limit is 256 MiB.
    PackedWeights,
    /// The plans of one compiled function with their constants, apart from the two most recent. The default
    /// limit is 32 MiB. It is applied whenever the function is traced.
    Plans,
}

const DEFAULT_LIMITS: [usize; 3] = [256 << 20, 256 << 20, 32 << 20];

static LIMITS: [AtomicUsize; 3] = [
    AtomicUsize::new(DEFAULT_LIMITS[0]),
    AtomicUsize::new(DEFAULT_LIMITS[1]),
    AtomicUsize::new(DEFAULT_LIMITS[2]),
];

impl Cache {
    /// The maximum size of the cache in bytes.
    #[inline]
    pub fn limit(self) -> usize {
        LIMITS[self as usize].load(Relaxed)
    }

    /// Returns the previous limit.
    pub(crate) fn replace_limit(self, bytes: usize) -> usize {
        LIMITS[self as usize].swap(bytes, Relaxed)
    }

    pub(crate) const fn default_limit(self) -> usize {
        DEFAULT_LIMITS[self as usize]
    }
}

pub(crate) trait Clear: Send + Sync {
    /// It must not allocate from the memory pool, because a failed allocation calls it.
    fn clear(&self);
}

static REGISTRY: Mutex<Vec<Weak<dyn Clear>>> = Mutex::new(vec![]);

pub(crate) fn register(cache: Weak<dyn Clear>) {
    let mut registry = lock(&REGISTRY);
    registry.retain(|cache| cache.strong_count() > 0);
    registry.push(cache);
}

pub(crate) fn clear_registered() {
    let caches = lock(&REGISTRY).clone();
    caches
        .iter()
        .filter_map(Weak::upgrade)
        .for_each(|cache| cache.clear());
}

/// A panic leaves no cache inconsistent, so poisoning is ignored.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
