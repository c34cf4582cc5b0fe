//! Kernels that only move elements.

pub(crate) mod block;
pub(crate) mod concat;
pub(crate) mod grid;
pub(crate) mod transpose;
pub(crate) mod triangle;
