//! The thread pool, and the partitioning of loops among its workers.

#[cfg(feature = "std")]
mod affinity;
pub(crate) mod partition;
#[cfg(feature = "std")]
mod thread_pool;

#[cfg(feature = "std")]
pub use thread_pool::{num_threads, set_num_threads};
