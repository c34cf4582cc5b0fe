//! Kernels that read, write or compute indices.

pub(crate) mod gather;
#[cfg(feature = "std")]
pub(crate) mod iota;
pub(crate) mod scatter;
pub(crate) mod sort;
