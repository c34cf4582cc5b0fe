//! The cache of a buffer's packed forms, which is invalidated when the buffer is written.
//!
//! An entry can evict only entries that were not used since its own previous request. So a working
//! set that exceeds the limit keeps a stable subset cached, instead of thrashing.

use super::cache::{self, Cache, Clear, lock};
use super::strided::Strided;
use crate::layout::Layout;
use std::any::{Any, TypeId};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, Weak};

/// The maximum number of packed views of one buffer. A buffer with more is a data set, not a
/// weight.
const MAX_ENTRY_COUNT: usize = 32;

static PACKED_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Counts requests, which orders the uses of all entries.
static CLOCK: AtomicU64 = AtomicU64::new(0);

/// The entries of every buffer that has had a packed form. It is locked before any of them.
static OWNERS: LazyLock<Arc<Owners>> = LazyLock::new(|| {
    let owners = Arc::<Owners>::default();
    cache::register(Arc::downgrade(&owners) as _);
    owners
});

type Entries = Mutex<Vec<Entry>>;
type Owners = Mutex<Vec<Weak<Entries>>>;

impl Clear for Owners {
    fn clear(&self) {
        for entries in lock(self).iter().filter_map(Weak::upgrade) {
            lock(&entries).clear();
        }
    }
}

/// Identifies the source view and the packed format.
#[derive(Clone, Copy, PartialEq)]
struct CacheKey {
    address: usize,
    packed_type: TypeId,
    simd_level: u8,
    element_size: usize,
    layout: Layout,
}

impl CacheKey {
    fn address_range(&self) -> Range<usize> {
        let lowest = self.layout.offset() - self.layout.offset_from_lowest();
        let [start, end] = [lowest, self.layout.min_buffer_len()]
            .map(|offset| self.address.wrapping_add(offset * self.element_size));
        start..end
    }
}

struct Entry {
    key: CacheKey,
    last_use: u64,
    /// `None` until the entry is admitted.
    reservation: Option<Reservation>,
    packed: Option<Arc<dyn Any + Send + Sync>>,
}

impl Entry {
    fn is_stale(&self, since: u64) -> bool {
        self.reservation.is_some() && self.last_use < since
    }

    /// Whether it is a packed view that may repeat the elements of `key`, as two prefixes of a table do.
    fn is_sibling(&self, key: &CacheKey) -> bool {
        self.reservation.is_some() && self.key.layout.strides() == key.layout.strides()
    }
}

/// Bytes that count toward `PACKED_BYTES`.
struct Reservation(usize);

impl Drop for Reservation {
    fn drop(&mut self) {
        PACKED_BYTES.fetch_sub(self.0, Relaxed);
    }
}

#[derive(Default)]
pub struct PackedWeightCache {
    is_used: AtomicBool,
    entries: OnceLock<Arc<Entries>>,
}

impl PackedWeightCache {
    /// Returns the packed form of `source`, calling `pack` on a miss. Returns `None` on the first
    /// request, as most operands change before they are reused, and whenever `bytes` does not fit
    /// the cache.
    pub(crate) fn get<T, Packed: Any + Send + Sync>(
        &self,
        source: Strided<T>,
        simd_level: u8,
        element_size: usize,
        bytes: usize,
        pack: impl Fn() -> Packed,
    ) -> Option<Arc<Packed>> {
        let key = CacheKey {
            address: source.base().addr(),
            packed_type: TypeId::of::<Packed>(),
            simd_level,
            element_size,
            layout: *source.layout(),
        };
        self.get_erased(&key, bytes, &|| Arc::new(pack()))?
            .downcast()
            .ok()
    }

    fn get_erased(
        &self,
        key: &CacheKey,
        bytes: usize,
        pack: &dyn Fn() -> Arc<dyn Any + Send + Sync>,
    ) -> Option<Arc<dyn Any + Send + Sync>> {
        self.is_used.store(true, Relaxed);
        let shared_entries = self.entries.get_or_init(Arc::default);
        let mut entries = lock(shared_entries);
        let now = CLOCK.fetch_add(1, Relaxed);
        let Some(entry) = entries.iter_mut().find(|entry| entry.key == *key) else {
            if entries.len() < MAX_ENTRY_COUNT {
                entries.push(Entry {
                    key: *key,
                    last_use: now,
                    reservation: None,
                    packed: None,
                });
            }
            return None;
        };
        let previous_use = std::mem::replace(&mut entry.last_use, now);
        if entry.reservation.is_some() {
            return entry.packed.clone();
        }
        drop(entries);
        try_admit(shared_entries, key, bytes, previous_use)?;
        // No lock is held here, as a failed allocation clears the caches.
        let packed = pack();
        if let Some(entry) = lock(shared_entries)
            .iter_mut()
            .find(|entry| entry.key == *key && entry.reservation.is_some())
        {
            entry.packed = Some(packed.clone());
        }
        Some(packed)
    }

    /// Invalidates the entries. It must be called before the elements change.
    #[inline]
    pub(crate) fn clear(&self) {
        if self.is_used.load(Relaxed) {
            self.drop_entries();
        }
    }

    #[cold]
    fn drop_entries(&self) {
        self.is_used.store(false, Relaxed);
        if let Some(entries) = self.entries.get() {
            lock(entries).clear();
        }
    }
}

/// Whether `key` and its siblings have more bytes than the addresses that they span.
fn duplicates_elements(entries: &[Entry], key: &CacheKey) -> bool {
    let siblings = entries
        .iter()
        .filter(|entry| entry.is_sibling(key))
        .map(|entry| &entry.key);
    let (len, span) = siblings.fold(
        (key.layout.len(), key.address_range()),
        |(len, span), other| {
            let range = other.address_range();
            (
                len.saturating_add(other.layout.len()),
                span.start.min(range.start)..span.end.max(range.end),
            )
        },
    );
    len > span.len() / key.element_size
}

/// Reserves `bytes` for the entry of `key`, after evicting entries that were last used before `previous_use`.
fn try_admit(
    shared_entries: &Arc<Entries>,
    key: &CacheKey,
    bytes: usize,
    previous_use: u64,
) -> Option<()> {
    let available = Cache::PackedWeights.limit().checked_sub(bytes)?;
    let fits = || PACKED_BYTES.load(Relaxed) <= available;
    let mut owners = lock(&OWNERS);
    let mut entries = lock(shared_entries);
    if duplicates_elements(&entries, key) {
        entries.retain(|entry| !(entry.is_sibling(key) && entry.is_stale(previous_use)));
        if duplicates_elements(&entries, key) {
            return None;
        }
    }
    drop(entries);
    for entries in owners
        .iter()
        .take_while(|_| !fits())
        .filter_map(Weak::upgrade)
    {
        lock(&entries).retain(|entry| !entry.is_stale(previous_use));
    }
    let mut entries = lock(shared_entries);
    let entry = entries
        .iter_mut()
        .find(|entry| entry.key == *key && entry.reservation.is_none() && fits())?;
    PACKED_BYTES.fetch_add(bytes, Relaxed);
    entry.reservation = Some(Reservation(bytes));
    owners
        .retain(|owner| owner.strong_count() > 0 && owner.as_ptr() != Arc::as_ptr(shared_entries));
    owners.push(Arc::downgrade(shared_entries));
    Some(())
}
