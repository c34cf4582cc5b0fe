//! Gradient clipping.

use crate::backend::{Backend, impl_to_op};
use crate::cpu::{Map, WideNorm};
use crate::element::{Element, Float, if_float};
use crate::error::{ErrorKind, ShapeError};
use crate::ir::elementwise;
use crate::layout::AxisSet;
use crate::module::{Module, Visitor};
use crate::shape::Shape;
use crate::tensor::Tensor;
use std::any::Any;

/// Scales gradients down so that their total Euclidean norm is at most `limit`. It returns the norm
/// before clipping.
///
/// ```
/// # use shapewise::{nn, prelude::*};
/// let mut gradients = (tensor![3.0], tensor![4.0]);
/// assert_eq!(nn::clip_grad_norm(&mut gradients, 1.0).item(), 5.0);
/// assert!(gradients.0.allclose(&tensor![0.6], 1e-5));
/// ```
///
/// # Panics
///
/// If `limit` is negative or NaN.
#[track_caller]
pub fn clip_grad_norm<B: Backend>(
    gradients: &mut impl Module<B>,
    limit: f64,
) -> Tensor<(), f64, B> {
    if limit < 0.0 || limit.is_nan() {
        return Tensor::from_error(ShapeError::with_kind(
            ErrorKind::InvalidArgument,
            format_args!("clip_grad_norm: limit must not be negative or NaN, got {limit:?}"),
        ));
    }
    let mut total = TotalNorm(Tensor::zeros());
    gradients.visit(&mut total);
    // The scale may underflow where the scaled gradients do not, so its square root is applied twice.
    let sqrt_scale = limit.sqrt() / (&total.0 + 1e-6).sqrt();
    gradients.visit_mut(&mut Scale(sqrt_scale.minimum(1.0)));
    total.0
}

struct TotalNorm<B: Backend>(Tensor<(), f64, B>);

impl<'a, B: Backend> Visitor<'a, B> for TotalNorm<B> {
    const SEES_FROZEN: bool = false;

    fn tensor<S: Shape, T: Element>(&mut self, tensor: &Tensor<S, T, B>) {
        fn compute_norm<S: Shape, F: Float, B: Backend>(tensor: &dyn Any) -> Tensor<(), f64, B> {
            tensor
                .downcast_ref::<Tensor<S, F, B>>()
                .expect("the tensor has the element type of its dtype")
                .apply_reduction(WideNorm, AxisSet::range(0..S::RANK), false)
        }
        if_float!(T::DTYPE, F => self.0 = self.0.hypot(compute_norm::<S, F, B>(tensor)), else ());
    }
}

/// Scales each gradient. The field is the square root of the scale.
struct Scale<B: Backend>(Tensor<(), f64, B>);

impl<'a, B: Backend> Visitor<'a, B> for Scale<B> {
    const SEES_FROZEN: bool = false;

    fn tensor_mut<S: Shape, T: Element>(&mut self, tensor: &mut Tensor<S, T, B>) {
        fn apply_scale<S: Shape, F: Float, B: Backend>(
            tensor: &mut dyn Any,
            sqrt_scale: &Tensor<(), f64, B>,
        ) {
            let tensor = tensor
                .downcast_mut::<Tensor<S, F, B>>()
                .expect("the tensor has the element type of its dtype");
            let sqrt_scale = sqrt_scale.cast::<F::Native>();
            *tensor = tensor.apply_binary::<(), S, _, _>(
                "clip_grad_norm",
                ScaleTwice,
                sqrt_scale.as_operand(),
            );
        }
        if_float!(T::DTYPE, F => apply_scale::<S, F, B>(tensor, &self.0), else ());
    }
}

/// `x * factor * factor`, rounded to `T` once.
#[derive(Clone, Copy, Debug)]
struct ScaleTwice;

impl<T: Float> Map<T, T::Native> for ScaleTwice {
    type Out = T;

    #[inline(always)]
    fn apply<const FMA: bool>(&self, x: T, factor: T::Native, (): ()) -> T {
        T::narrow(x.widen() * factor * factor)
    }
}

impl_to_op! { [] ScaleTwice: |_| elementwise::ScaleTwice; }
