//! Everything that most programs need: `use shapewise::prelude::*;`.

#[cfg(feature = "cuda")]
pub use crate::Cuda;
#[cfg(feature = "linalg")]
pub use crate::DecomposeOps;
#[cfg(feature = "safetensors")]
pub use crate::io::Checkpoint;
pub use crate::rules::{
    Absorb, AddDim, Broadcast, BroadcastShapeTo, BroadcastStridesTo, Factors, Flatten, HasAxis,
    Kept, MatMul, MatrixShape, ProductOf, ReduceShape, ReduceShapeTo, Reduced, ReshapeTo,
    SquareShape, WithLast, WithMatrix, WithVector,
};
#[cfg(feature = "std")]
pub use crate::{AnyTensor, ConcatAllOps, TensorView, arange, full, ones, randn, uniform, zeros};
pub use crate::{
    Axes, Axes2, Axes3, Axes4, Axes5, Axes6, Axis, Backend, BroadcastOps, ChunkOps, ConcatOps,
    ConvOps, Dim, DimProduct, DimSum, Dyn, Element, Float, Heap, Host, IndexOps, Inline, Matrix,
    NormalizeOps, Number, One, OneHotOps, Ordered, Pad, PoolOps, RangeOps, Real, ReduceOps,
    RegroupOps, ResizeOps, ScalarOperand, SequenceOps, Shape, ShapeError, Size, SizeOps, SliceOps,
    Slide, StackAsOps, StackOps, StaticDim, StaticShape, StatisticsOps, Tensor, TensorViewMut,
    TopKOps, UnflattenOps, Vector, ViewOps, dim, dims, einsum, literal, rearrange, shape, slice,
    tensor,
};
#[cfg(feature = "std")]
pub use crate::{
    Device, Graph, Module, Random, compile,
    nn::{self, Adam, AdamW, Sgd},
};
// `+=` needs a variable on its left, and `add_assign` does not.
pub use core::ops::{AddAssign as _, DivAssign as _, MulAssign as _, SubAssign as _};
