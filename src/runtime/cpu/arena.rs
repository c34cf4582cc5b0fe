//! The memory for a plan's intermediate values, cached between runs.

use crate::storage::Scratch;
use crate::storage::cache::{self, Cache, Clear, lock};
use crate::storage::pool::MAX_SMALL_BYTES;
use std::sync::{Arc, Mutex};

/// A larger arena would evict most of the buffer pool, or not fit it at all.
const POOLED_BYTES: usize = Cache::Buffers.default_limit() / 4;

type Slot = Mutex<Option<Scratch<u8>>>;

impl Clear for Slot {
    fn clear(&self) {
        *lock(self) = None;
    }
}

/// An arena returns to the buffer pool after each run, so functions share it, unless it is cached
/// in `small` or `large`.
#[derive(Default)]
pub(super) struct ArenaCache {
    /// The arena of a small plan, for which the overhead of the pool would be significant.
    small: Option<Scratch<u8>>,
    /// Set while consecutive runs need more than `POOLED_BYTES`, to avoid repeated page faults.
    large: Option<Arc<Slot>>,
}

impl ArenaCache {
    #[inline]
    pub(super) fn acquire(&mut self, bytes: usize) -> Scratch<u8> {
        match self.small.take_if(|arena| arena.len() >= bytes) {
            Some(arena) => arena,
            None => self.acquire_uncached(bytes),
        }
    }

    fn acquire_uncached(&mut self, bytes: usize) -> Scratch<u8> {
        let retained = self.large.as_ref().and_then(|slot| lock(slot).take());
        retained
            .filter(|arena| (bytes..=2 * bytes).contains(&arena.len()))
            .unwrap_or_else(|| Scratch::new(bytes))
    }

    #[inline]
    pub(super) fn release(&mut self, arena: Scratch<u8>) {
        if arena.len() > POOLED_BYTES && Cache::Buffers.limit() >= Cache::Buffers.default_limit() {
            return self.retain_large(arena);
        }
        self.large = None;
        if arena.len() <= MAX_SMALL_BYTES {
            self.small = Some(arena);
        }
    }

    /// A single large run retains nothing.
    fn retain_large(&mut self, arena: Scratch<u8>) {
        match &self.large {
            Some(slot) => *lock(slot) = Some(arena),
            None => cache::register(Arc::downgrade(self.large.insert(Arc::default())) as _),
        }
    }
}
