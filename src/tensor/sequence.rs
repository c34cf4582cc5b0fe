//! Ops in which the order along an axis matters: cumulative sums and products, sorting and rolling.

use super::apply::AsTensor;
use super::tensor::Tensor;
use crate::backend::{Backend, ToOp};
use crate::cpu::{Cumulative, Kernel, Pad, PadAxis, Sort, SortedIndices, SortedValues};
use crate::element::{Element, Ordered, Primitive};
use crate::shape::rules::{AxisOf, AxisParts};
use crate::shape::{Shape, op};

/// Ops along one axis that keep the shape.
pub trait SequenceOps<S: Shape, T: Element, B: Backend, W>: AsTensor<S, T, B> {
    /// The cumulative sum. Integers widen as in `sum`, and floats are added in `f64`.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1u8, 2, 255].cumsum::<Axis<0>>(), [1, 3, 258]);
    /// ```
    #[doc(alias = "cumulative_sum")]
    #[inline(always)]
    #[track_caller]
    fn cumsum<Ax: AxisOf<S, W, op::cumsum>>(&self) -> Tensor<S, T::Total, B>
    where
        T: Primitive<Total: Primitive>,
    {
        self.tensor().apply_unary_kernel(
            "cumsum",
            Cumulative::<false> { axis: Ax::INDEX },
            self.tensor().named().sizes,
        )
    }

    /// The cumulative product.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![2.0, 3.0, 4.0].cumprod::<Axis<0>>(), [2.0, 6.0, 24.0]);
    /// ```
    #[doc(alias = "cumulative_prod")]
    #[inline(always)]
    #[track_caller]
    fn cumprod<Ax: AxisOf<S, W, op::cumprod>>(&self) -> Tensor<S, T::Total, B>
    where
        T: Primitive<Total: Primitive>,
    {
        self.tensor().apply_unary_kernel(
            "cumprod",
            Cumulative::<true> { axis: Ax::INDEX },
            self.tensor().named().sizes,
        )
    }

    /// The elements in ascending order. It is stable, and NaN counts as the largest.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![3, 1, 2].sort::<Axis<0>>(), [1, 2, 3]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn sort<Ax: AxisOf<S, W, op::sort>>(&self) -> Tensor<S, T, B>
    where
        T: Ordered,
    {
        self.tensor().apply_sort(Ax::INDEX, false, SortedValues)
    }

    /// [`sort`](Self::sort) in descending order.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![3, 1, 2].sort_descending::<Axis<0>>(), [3, 2, 1]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn sort_descending<Ax: AxisOf<S, W, op::sort>>(&self) -> Tensor<S, T, B>
    where
        T: Ordered,
    {
        self.tensor().apply_sort(Ax::INDEX, true, SortedValues)
    }

    /// The indices that [`sort`](Self::sort) the elements.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![3, 1, 1].argsort::<Axis<0>>(), [1, 2, 0]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn argsort<Ax: AxisOf<S, W, op::argsort>>(&self) -> Tensor<S, i64, B>
    where
        T: Ordered,
    {
        self.tensor().apply_sort(Ax::INDEX, false, SortedIndices)
    }

    /// [`argsort`](Self::argsort) in descending order. Equal elements keep their relative order.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![3, 1, 1].argsort_descending::<Axis<0>>(), [0, 1, 2]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn argsort_descending<Ax: AxisOf<S, W, op::argsort>>(&self) -> Tensor<S, i64, B>
    where
        T: Ordered,
    {
        self.tensor().apply_sort(Ax::INDEX, true, SortedIndices)
    }

    /// Moves each element `shift` positions toward the end, wrapping around to the start.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1, 2, 3].roll::<Axis<0>>(1), [3, 1, 2]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn roll<Ax: AxisOf<S, W, op::roll>>(&self, shift: isize) -> Tensor<S, T, B> {
        self.tensor().pad_axis(
            "roll",
            PadAxis {
                axis: Ax::INDEX,
                before: shift,
                repeats: 1,
                padding: 0,
                pad: Pad::Circular,
            },
        )
    }

    /// The indices `0, 1, ..` of an axis. Unlike `arange_of(x.shape())`, it does not make a compiled function
    /// trace again for each size.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(zeros([2, 3]).arange_along::<Axis<1>>(), [0, 1, 2]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn arange_along<Ax: AxisOf<S, W, op::size>>(&self) -> Tensor<(W::Dim,), i64, B>
    where
        W: AxisParts<S, Ax, op::size>,
    {
        let x = self.tensor();
        Tensor::from_data(B::arange_along::<S, (W::Dim,), T>(&x.0, Ax::INDEX))
            .inherit_factors(&[x.factor_source()])
    }

    /// The size of an axis as a scalar tensor. Unlike `size`, it does not make a compiled function trace again for
    /// each size.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(zeros([2, 3]).size_tensor::<Axis<1>>().item(), 3);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn size_tensor<Ax: AxisOf<S, W, op::size>>(&self) -> Tensor<(), i64, B> {
        Tensor::from_data(B::size_as_scalar::<S, T>(&self.tensor().0, Ax::INDEX))
    }
}

impl<S: Shape, T: Element, B: Backend, W> SequenceOps<S, T, B, W> for Tensor<S, T, B> {}

impl<S: Shape, T: Ordered, B: Backend> Tensor<S, T, B> {
    #[inline(always)]
    #[track_caller]
    fn apply_sort<Pick, Out: Element>(
        &self,
        axis: usize,
        descending: bool,
        pick: Pick,
    ) -> Tensor<S, Out, B>
    where
        Sort<Pick>: Kernel<T, Out = Out> + ToOp,
    {
        self.apply_unary_kernel(
            "sort",
            Sort {
                axis,
                descending,
                is_partial: false,
                pick,
            },
            self.named().sizes,
        )
    }
}
