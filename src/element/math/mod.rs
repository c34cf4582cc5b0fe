//! Math on one `f32` or `f64`, written without branches or calls so that loops over it vectorise.
//!
//! `FMA` says whether the loop is compiled for a CPU with a fused multiply-add.

#[cfg_attr(not(feature = "std"), allow(dead_code))]
mod activation;
mod algebraic;
mod circular;
mod coefficients;
mod exponential;
mod ieee;
mod logarithm;
#[cfg_attr(not(feature = "std"), allow(dead_code))]
mod products;

pub(crate) use activation::*;
pub(crate) use algebraic::*;
pub(crate) use circular::*;
pub(crate) use exponential::*;
pub(crate) use ieee::{Ieee, round, select};
pub(crate) use logarithm::*;
pub(crate) use products::*;

/// Whether code outside a SIMD dispatch may use fused multiply-add.
pub(crate) const BASELINE_FMA: bool =
    cfg!(feature = "std") && cfg!(any(target_feature = "fma", target_arch = "aarch64"));
