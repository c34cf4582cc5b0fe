//! The memory pool, scratch buffers, reference-counted allocations, and borrowed elements.

#[cfg(feature = "std")]
pub(crate) mod cache;
#[cfg(feature = "std")]
pub(crate) mod memory;
#[cfg(feature = "std")]
pub(crate) mod packed_cache;
#[cfg(feature = "std")]
pub(crate) mod pool;
#[cfg(feature = "std")]
pub(crate) mod scratch;
pub(crate) mod strided;
pub(crate) mod tile;
pub(crate) mod uninit;
#[cfg(feature = "std")]
pub(crate) mod untyped;

pub use strided::{Iter, IterMut};
pub(crate) use strided::{Strided, StridedMut};
#[cfg(feature = "std")]
pub use {cache::Cache, pool::clear_caches};
#[cfg(feature = "std")]
pub(crate) use {
    memory::Memory, packed_cache::PackedWeightCache, scratch::Scratch, untyped::UntypedBuffer,
};
