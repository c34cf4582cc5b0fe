//! Fused kernels for neural networks.

#[cfg(feature = "std")]
pub(crate) mod attention;
pub(crate) mod batch_norm;
pub(crate) mod normalize;
#[cfg(feature = "std")]
pub(crate) mod optimizer;
#[cfg(feature = "std")]
pub(crate) mod rope;
#[cfg(feature = "std")]
pub(crate) mod row_gradient;
#[cfg(feature = "std")]
pub(crate) mod validate;
