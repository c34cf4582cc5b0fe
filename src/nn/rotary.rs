//! Rotary position embeddings (Su et al., 2021).

use crate::backend::Backend;
use crate::cpu::Rope;
use crate::element::Float;
use crate::error::{ErrorKind, ShapeError};
use crate::shape::{Axis, Dim, Dyn};
use crate::tensor::{SequenceOps, Tensor, ViewOps};

/// Rotates pairs of features by angles proportional to the token's position. As in Hugging Face's
/// Llama, feature `i` pairs with `i + depth / 2`, and rotates by `base^(-2i / depth)` per position.
///
/// ```
/// # use shapewise::{nn::rotary, prelude::*};
/// let rotated = rotary(&tensor![[[[1.0, 0.0], [1.0, 0.0]]]], 10_000.0);
/// assert!(rotated.allclose(&tensor![[[[1.0, 0.0], [1f32.cos(), 1f32.sin()]]]], 1e-6));
/// ```
///
/// # Panics
///
/// If the depth is odd, or if `base` is not positive and finite.
#[doc(alias = "rope")]
#[track_caller]
pub fn rotary<Batch: Dim, Heads: Dim, Seq: Dim, Depth: Dim, T: Float, B: Backend>(
    x: &Tensor<(Batch, Heads, Seq, Depth), T, B>,
    base: f64,
) -> Tensor<(Batch, Heads, Seq, Depth), T, B> {
    rotary_from(x, base, &Tensor::zeros())
}

/// [`rotary`] for tokens whose first is at the position `start`, such as a
/// [`KvCache`](super::KvCache)'s `len`.
///
/// ```
/// # use shapewise::{nn::rotary_from, prelude::*};
/// let rotated = rotary_from(&tensor![[[[1.0, 0.0]]]], 10_000.0, &Tensor::scalar(2));
/// assert!(rotated.allclose(&tensor![[[[2f32.cos(), 2f32.sin()]]]], 1e-6));
/// ```
///
/// # Panics
///
/// If the depth is odd, or if `base` is not positive and finite.
#[track_caller]
pub fn rotary_from<Batch: Dim, Heads: Dim, Seq: Dim, Depth: Dim, T: Float, B: Backend>(
    x: &Tensor<(Batch, Heads, Seq, Depth), T, B>,
    base: f64,
    start: &Tensor<(), i64, B>,
) -> Tensor<(Batch, Heads, Seq, Depth), T, B> {
    let depth = x.read_size(3);
    if depth % 2 == 1 {
        return Tensor::from_error(ShapeError::new(format_args!(
            "rotary: {} has an odd depth",
            x.named()
        )));
    }
    if !(base > 0.0 && base.is_finite()) {
        return Tensor::from_error(ShapeError::with_kind(
            ErrorKind::InvalidArgument,
            format_args!("rotary: base must be positive and finite, got {base:?}"),
        ));
    }
    let half = Dyn(depth / 2);
    // In `f32`, the angles of large positions would lose most of their digits.
    let frequencies =
        (Tensor::<_, f64, B>::arange_of((half,)) * (-base.ln() / half.0 as f64)).exp();
    let positions = x
        .arange_along::<Axis<2>>()
        .unsqueeze::<Axis<1>>()
        .cast::<f64>()
        + start.cast::<f64>();
    let angles = positions * frequencies;
    let [cos, sin] = [angles.cos(), angles.sin()].map(|table| table.cast::<T::Native>());
    // The heads of one token are usually adjacent in memory.
    let tokens = x.transpose::<Axis<1>, Axis<2>>().to_native();
    let operands = [
        tokens.as_operand().data,
        cos.as_operand().data,
        sin.as_operand().data,
    ];
    let rotated = tokens.apply_kernel::<(Batch, Seq, Heads, Depth), T::Native, _>(
        "rotary",
        Rope,
        (&operands, &[]),
        tokens.named().sizes,
    );
    Tensor::<_, T, B>::from_native(rotated).transpose::<Axis<1>, Axis<2>>()
}
