//! Inline tensors as plain bytes, in row-major order.

use crate::backend::Inline;
use crate::element::Element;
use crate::shape::StaticShape;
use crate::tensor::Tensor;
use bytemuck::{Pod, Zeroable};

// SAFETY: a static shape has no factor table, so the `repr(C)` tensor has the layout of `S::Array<T>`, which is
// `Zeroable`. It adds no invariant.
unsafe impl<S: StaticShape, T: Element> Zeroable for Tensor<S, T, Inline> where S::Array<T>: Zeroable
{}

// SAFETY: a static shape has no factor table, so the `repr(C)` tensor has the layout of `S::Array<T>`, which is
// `Pod`. It adds no invariant.
unsafe impl<S: StaticShape, T: Element> Pod for Tensor<S, T, Inline> where S::Array<T>: Pod {}
