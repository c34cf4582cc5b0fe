//! Elements as the little-endian bytes that files and serde hold.

mod bytes;
mod encode;

pub(crate) use bytes::fill_bytes;
pub(crate) use encode::encode;
