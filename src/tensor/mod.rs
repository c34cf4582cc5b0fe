//! The typed front end: one file per family of ops.
//!
//! An op states its shape rule as a bound, computes the sizes of its result, and passes a kernel to
//! the backend. Only that code is monomorphised for a new shape.

mod access;
#[cfg(feature = "std")]
mod any;
mod apply;
pub(crate) mod binary;
#[cfg(feature = "std")]
mod borrowed;
mod borrowed_mut;
pub(crate) mod checks;
pub(crate) mod choose;
mod closure;
pub mod compare;
mod complex;
#[cfg(feature = "std")]
mod convert;
mod create;
#[cfg(feature = "linalg")]
mod decompose;
mod einsum;
mod factors;
mod indexing;
mod joining;
mod linalg;
pub mod math;
mod matmul;
mod matrices;
pub(crate) mod normalize;
mod operand;
mod operators;
#[cfg(feature = "std")]
mod precompiled;
mod print;
mod random;
mod range;
mod rearrange;
mod reduce;
mod regroup;
mod reshape;
mod resize;
mod scalar;
mod sequence;
mod size;
mod stack;
pub(crate) mod statistics;
pub(crate) mod subscript;
#[allow(clippy::module_inception)]
mod tensor;
mod topk;
pub(crate) mod unary;
mod unit_dims;
mod view;
mod window;

#[cfg(feature = "approx")]
pub(crate) use access::are_all_pairs;
#[cfg(feature = "std")]
pub use any::AnyTensor;
#[cfg(any(feature = "_files", feature = "nalgebra", feature = "ndarray"))]
pub(crate) use any::check_shape;
#[cfg(feature = "std")]
pub use borrowed::TensorView;
pub use borrowed_mut::{AssignSource, TensorViewMut};
#[cfg(feature = "std")]
pub use create::functions::*;
#[cfg(feature = "linalg")]
pub use decompose::DecomposeOps;
pub use indexing::{IndexOps, OneHotOps};
pub use joining::{ConcatOperands, ConcatOps};
pub use normalize::NormalizeOps;
pub use operand::Operand;
#[cfg(feature = "std")]
pub use random::functions::*;
pub use range::{AxisIndex, AxisRange, RangeOps};
#[doc(hidden)]
pub use rearrange::Pattern;
pub use reduce::ReduceOps;
pub use regroup::{RegroupOps, UnflattenOps};
pub use reshape::BroadcastOps;
pub use resize::{ChunkOps, ResizeOps};
pub use scalar::{ScalarOperand, literal};
pub use sequence::SequenceOps;
pub use size::SizeOps;
#[cfg(feature = "std")]
pub use stack::ConcatAllOps;
pub use stack::{StackAsOps, StackOps, TensorList};
pub use statistics::StatisticsOps;
pub use tensor::{Matrix, Tensor, Vector};
pub use topk::TopKOps;
pub use view::{SliceOps, ViewOps, Viewable};
pub use window::{ConvOps, PoolOps};
