//! Transforms from the IR to the IR. None knows how an op is executed.

pub(crate) mod constant_folding;
pub(crate) mod cse;
pub(crate) mod decompose;
pub(crate) mod fusion;
pub(crate) mod rewrite;
pub(crate) mod schedule;
pub(crate) mod simplify;
pub(crate) mod vjp;
