//! The extreme elements along an axis.

use super::apply::AsTensor;
use super::tensor::Tensor;
use crate::backend::Backend;
use crate::cpu::{Sort, SortedIndices};
use crate::element::{Element, Ordered};
use crate::error::ShapeError;
use crate::shape::rules::{AtLeast, AxisOf, AxisParts};
use crate::shape::{Dim, Shape, op};

/// The extreme elements along an axis. Their number is a dim.
pub trait TopKOps<S: Shape, T: Element, B: Backend, Count: Dim, W, O>: AsTensor<S, T, B> {
    /// The `count` largest elements along an axis, largest first, and their indices. Equal elements
    /// keep their order, and NaN counts as the largest.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let (values, indices) = tensor![5, 9, 1, 7].topk::<Axis<0>>(Size::<2>);
    /// assert_eq!((values.to_vec(), indices.to_vec()), (vec![9, 7], vec![1, 3]));
    /// ```
    ///
    /// # Panics
    ///
    /// If a run-time axis is shorter than `count`.
    #[inline(always)]
    #[track_caller]
    fn topk<Ax: AxisOf<S, W, op::topk, With<Count> = O>>(
        &self,
        count: Count,
    ) -> (Tensor<O, T, B>, Tensor<O, i64, B>)
    where
        W: AxisParts<S, Ax, op::topk, Dim: AtLeast<Count>>,
        T: Ordered,
        O: Shape,
    {
        self.tensor().select_top_k(Ax::INDEX, count.size(), true)
    }

    /// [`topk`](Self::topk) for the smallest elements, smallest first.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let (values, indices) = tensor![5, 9, 1, 7].topk_smallest::<Axis<0>>(Size::<2>);
    /// assert_eq!((values.to_vec(), indices.to_vec()), (vec![1, 5], vec![2, 0]));
    /// ```
    ///
    /// # Panics
    ///
    /// If a run-time axis is shorter than `count`.
    #[inline(always)]
    #[track_caller]
    fn topk_smallest<Ax: AxisOf<S, W, op::topk, With<Count> = O>>(
        &self,
        count: Count,
    ) -> (Tensor<O, T, B>, Tensor<O, i64, B>)
    where
        W: AxisParts<S, Ax, op::topk, Dim: AtLeast<Count>>,
        T: Ordered,
        O: Shape,
    {
        self.tensor().select_top_k(Ax::INDEX, count.size(), false)
    }
}

impl<S: Shape, T: Element, B: Backend, Count: Dim, W, O> TopKOps<S, T, B, Count, W, O>
    for Tensor<S, T, B>
{
}

impl<S: Shape, T: Ordered, B: Backend> Tensor<S, T, B> {
    #[inline(always)]
    #[track_caller]
    fn select_top_k<O: Shape>(
        &self,
        axis: usize,
        count: usize,
        descending: bool,
    ) -> (Tensor<O, T, B>, Tensor<O, i64, B>) {
        let x = self.named();
        let indices = match count <= x.sizes[axis] {
            true => self.apply_unary_kernel(
                "sort",
                Sort {
                    axis,
                    descending,
                    is_partial: true,
                    pick: SortedIndices,
                },
                &x.sizes.with(axis, count),
            ),
            false => Tensor::from_error(ShapeError::new(format_args!(
                "topk: {x} does not have {count} elements on {}",
                x.axis(axis)
            ))),
        };
        (
            self.gather_along("topk", axis, indices.as_operand()),
            indices,
        )
    }
}
