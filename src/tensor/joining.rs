//! Concatenation of tensors.

use super::apply::AsTensor;
use super::checks;
use super::operand::{Operand, OperandRef, as_operand};
use super::tensor::Tensor;
use crate::backend::Backend;
use crate::cpu;
use crate::element::Element;
use crate::shape::Shape;
use crate::shape::rules::{ConcatOnto, Several};

/// The maximum number of operands in a tuple.
const MAX_OPERANDS: usize = 7;

/// A tensor, a reference to one, or a tuple of up to seven of those.
#[diagnostic::on_unimplemented(
    message = "concat: expected `{T}` tensors on `{B}`, but found `{Self}`",
    label = "pass a tensor of that element type and backend, a reference to one, or a tuple of those"
)]
pub trait ConcatOperands<T: Element, B: Backend> {
    /// Their shapes, as the [`ConcatOnto`] rule takes them.
    type Shapes;
    #[doc(hidden)]
    const ARE_STATIC: bool;

    /// Writes the operands to the start of `slots`, and returns their count.
    #[doc(hidden)]
    fn collect_operands<'a>(&'a mut self, slots: &mut [OperandRef<'a, T, B>]) -> usize;
}

macro_rules! single {
    ($only:ty, $backend:ty, $($parameters:tt)*) => {
        #[diagnostic::do_not_recommend]
        impl<S: Shape, T: Element, $($parameters)*> ConcatOperands<T, $backend> for $only {
            type Shapes = S;
            const ARE_STATIC: bool = S::IS_STATIC;

            #[inline(always)]
            fn collect_operands<'a>(&'a mut self, slots: &mut [OperandRef<'a, T, $backend>]) -> usize {
                slots[0] = as_operand(self);
                1
            }
        }
    };
}
single!(Tensor<S, T, B>, B, B: Backend);
single!(&Tensor<S, T, B>, B, B: Backend);
#[cfg(feature = "std")]
single!(super::TensorView<'_, S, T>, crate::backend::Heap,);
#[cfg(feature = "std")]
single!(&super::TensorView<'_, S, T>, crate::backend::Heap,);

macro_rules! tuples {
    ($(($($operand:ident $index:tt),*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Element, B: Backend, $($operand: Operand<T, B>),*> ConcatOperands<T, B> for ($($operand,)*) {
            type Shapes = tuples!(@shapes $($operand)*);
            const ARE_STATIC: bool = $($operand::Shape::IS_STATIC)&&*;

            #[inline(always)]
            fn collect_operands<'a>(&'a mut self, slots: &mut [OperandRef<'a, T, B>]) -> usize {
                [$(slots[$index] = as_operand(&mut self.$index)),*].len()
            }
        }
    )*};
    (@shapes $last:ident) => { $last::Shape };
    (@shapes $first:ident $($rest:ident)+) => { Several<$first::Shape, tuples!(@shapes $($rest)+)> };
}

tuples! {
    (P 0, Q 1)
    (P 0, Q 1, R 2)
    (P 0, Q 1, R 2, U 3)
    (P 0, Q 1, R 2, U 3, V 4)
    (P 0, Q 1, R 2, U 3, V 4, X 5)
    (P 0, Q 1, R 2, U 3, V 4, X 5, Y 6)
}

/// Concatenation of tensors whose sizes on the concatenation axis may differ.
pub trait ConcatOps<S: Shape, T: Element, B: Backend, R, W, O: Shape>: AsTensor<S, T, B> {
    /// This tensor, followed along an axis by one other or by a tuple of others.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let (a, b) = (tensor![1, 2], tensor![3]);
    /// assert_eq!(a.concat::<Axis<0>>(&b), [1, 2, 3]);
    /// assert_eq!(a.concat::<Axis<0>>((&b, &a)), [1, 2, 3, 1, 2]);
    /// ```
    ///
    /// # Panics
    ///
    /// If a run-time dim other than that of the concatenation axis differs.
    #[doc(
        alias = "hstack",
        alias = "vstack",
        alias = "cat",
        alias = "concatenate"
    )]
    #[inline(always)]
    #[track_caller]
    fn concat<Ax>(&self, others: impl ConcatOperands<T, B, Shapes = R>) -> Tensor<O, T, B>
    where
        R: ConcatOnto<S, Ax, W, Out = O>,
    {
        self.tensor().concat_along(others, R::INDEX)
    }
}

impl<S: Shape, T: Element, B: Backend, R, W, O: Shape> ConcatOps<S, T, B, R, W, O>
    for Tensor<S, T, B>
{
}

impl<S: Shape, T: Element, B: Backend> Tensor<S, T, B> {
    #[inline(always)]
    #[track_caller]
    fn concat_along<O: Shape, Others: ConcatOperands<T, B>>(
        &self,
        mut others: Others,
        axis: usize,
    ) -> Tensor<O, T, B> {
        let mut parts = [self.as_operand(); 1 + MAX_OPERANDS];
        let count = 1 + others.collect_operands(&mut parts[1..]);
        let sizes = match const { S::IS_STATIC && Others::ARE_STATIC } {
            true => const { &O::SIZES },
            false => &checks::or_fail!(checks::concat(
                "concat",
                parts[..count].iter().map(|part| part.named),
                Some(axis)
            )),
        };
        let parts = parts.map(|part| part.data);
        self.apply_kernel::<O, T, _>(
            "concat",
            cpu::Concat {
                axis,
                is_new: false,
            },
            (&parts[..count], &[]),
            sizes,
        )
    }
}
