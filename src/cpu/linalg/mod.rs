//! Linear systems and decompositions, for each matrix of a batch.
//!
//! `kernels` first tries a fast path in the element type: `small` or `lu`, and `cholesky`. A fast
//! path declines any matrix that is close to singular or to the ends of the exponent range. Such a
//! matrix, and every 16-bit one, goes to `fallback`, which equilibrates it and works in `f64`.

mod cholesky;
#[cfg(feature = "std")]
mod cofactor;
mod condition;
#[cfg(feature = "linalg")]
mod decompose;
mod dense;
mod determinant;
mod equilibration;
#[cfg(feature = "linalg")]
mod faer;
mod fallback;
mod kernels;
#[cfg(feature = "linalg")]
mod least_squares;
mod lu;
#[cfg(feature = "linalg")]
mod qr;
mod scaling;
mod small;
#[cfg(feature = "linalg")]
mod spectral;
#[cfg(feature = "linalg")]
mod weighted;

#[cfg(feature = "std")]
pub(crate) use cofactor::Cofactor;
#[cfg(feature = "linalg")]
pub(crate) use decompose::{Decomposition, decompose, solve_least_squares};
pub(crate) use kernels::{Cholesky, Det, Solve};
