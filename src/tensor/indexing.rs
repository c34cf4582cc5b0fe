//! Ops that take their indices from a tensor. A negative index counts from the end.

use super::apply::AsTensor;
use super::checks::{self, or_fail, result_sizes};
use super::operand::{Operand, OperandRef, as_operand};
use super::tensor::Tensor;
use crate::backend::{Backend, ToOp};
use crate::cpu::{self, Accumulate, Merge, Replace, Scatter, UpdateSlice};
use crate::element::{Element, Integer, Number};
use crate::layout::Sizes;
use crate::shape::rules::{AlignedWith, AxisOf, AxisParts, SameDim, Splice};
use crate::shape::{Dim, Shape, op};
use core::marker::PhantomData;

/// Ops with indices of the shape `R`.
pub trait IndexOps<S: Shape, T: Element, B: Backend, R: Shape, W, O>: AsTensor<S, T, B> {
    /// Selects slices along an axis. The axes of `indices` replace that axis, so this is also an
    /// embedding lookup.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let table = tensor![[1, 2], [3, 4], [5, 6]];
    /// assert_eq!(table.index_select::<Axis<0>>(tensor![-1, 0]), [[5, 6], [1, 2]]);
    /// ```
    ///
    /// # Panics
    ///
    /// If an index is outside the axis.
    #[doc(alias = "take", alias = "embedding")]
    #[inline(always)]
    #[track_caller]
    fn index_select<Ax: AxisOf<S, W, op::index_select>>(
        &self,
        mut indices: impl Operand<i64, B, Shape = R>,
    ) -> Tensor<O, T, B>
    where
        W: AxisParts<S, Ax, op::index_select>,
        W::Before: Splice<R, W::After, op::index_select, Out = O>,
        O: Shape,
    {
        let x = self.tensor();
        let indices = as_operand(&mut indices);
        let axis = Ax::INDEX;
        let sizes = result_sizes!(
            O,
            [],
            Sizes::checked(
                "index_select",
                &x.named().sizes.splice(axis..axis + 1, indices.named.sizes)
            )
        );
        x.apply_kernel(
            "index_select",
            cpu::IndexSelect { axis },
            (&[x.as_operand().data], &[indices.data]),
            sizes,
        )
        .inherit_factors(&[x.factor_source(), indices.factor_source()])
    }

    /// Selects one element along an axis for each index. On the other axes, the element has the
    /// same position as its index.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].gather::<Axis<1>>(tensor![[1], [0]]), [[2], [3]]);
    /// ```
    ///
    /// # Panics
    ///
    /// If an index is outside the axis, or if another run-time dim differs.
    #[doc(alias = "take_along_axis")]
    #[inline(always)]
    #[track_caller]
    fn gather<Ax: AxisOf<S, W, op::gather, Position = O>>(
        &self,
        mut indices: impl Operand<i64, B, Shape = R>,
    ) -> Tensor<R, T, B>
    where
        R: AlignedWith<S, O, op::gather>,
    {
        self.tensor()
            .gather_along("gather", Ax::INDEX, as_operand(&mut indices))
    }

    /// The inverse of [`gather`](Self::gather): a copy, with each element of `source` written at
    /// its index. For a repeated index, the last write is kept.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![0, 0, 0].scatter::<Axis<0>>(tensor![2, 0], &tensor![7, 8]), [8, 0, 7]);
    /// ```
    ///
    /// # Panics
    ///
    /// As `gather` does.
    #[doc(alias = "put_along_axis")]
    #[inline(always)]
    #[track_caller]
    fn scatter<Ax: AxisOf<S, W, op::scatter, Position = O>>(
        &self,
        mut indices: impl Operand<i64, B, Shape = R>,
        source: &Tensor<R, T, B>,
    ) -> Tensor<S, T, B>
    where
        R: AlignedWith<S, O, op::scatter>,
    {
        let kernel = Scatter {
            axis: Ax::INDEX,
            by_slices: false,
            merge: Replace,
        };
        self.tensor().scatter_with(
            "scatter",
            kernel,
            as_operand(&mut indices),
            source.as_operand(),
        )
    }

    /// [`scatter`](Self::scatter) that adds, so the values at a repeated index accumulate.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1, 1].scatter_add::<Axis<0>>(tensor![0, 0], &tensor![7, 8]), [16, 1]);
    /// ```
    ///
    /// # Panics
    ///
    /// As `scatter` does.
    #[inline(always)]
    #[track_caller]
    fn scatter_add<Ax: AxisOf<S, W, op::scatter, Position = O>>(
        &self,
        mut indices: impl Operand<i64, B, Shape = R>,
        source: &Tensor<R, T, B>,
    ) -> Tensor<S, T, B>
    where
        R: AlignedWith<S, O, op::scatter>,
        T: Number,
    {
        let kernel = Scatter {
            axis: Ax::INDEX,
            by_slices: false,
            merge: Accumulate,
        };
        self.tensor().scatter_with(
            "scatter_add",
            kernel,
            as_operand(&mut indices),
            source.as_operand(),
        )
    }

    /// The inverse of [`index_select`](Self::index_select): a copy, with each slice of `source`
    /// added at its index.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let sums = tensor![[0, 0], [0, 0]].index_add::<Axis<0>>(tensor![1, 1], &tensor![[1, 2], [3, 4]]);
    /// assert_eq!(sums, [[0, 0], [4, 6]]);
    /// ```
    ///
    /// # Panics
    ///
    /// If an index is outside the axis, or if a run-time dim differs.
    #[inline(always)]
    #[track_caller]
    fn index_add<Ax: AxisOf<S, W, op::index_add>>(
        &self,
        mut indices: impl Operand<i64, B, Shape = (impl Dim + SameDim<O, op::index_add>,)>,
        source: &Tensor<R, T, B>,
    ) -> Tensor<S, T, B>
    where
        W: AxisParts<S, Ax, op::index_add>,
        R: AlignedWith<S, W::Position, op::index_add, Len = O>,
        T: Number,
    {
        let kernel = Scatter {
            axis: Ax::INDEX,
            by_slices: true,
            merge: Accumulate,
        };
        self.tensor().scatter_with(
            "index_add",
            kernel,
            as_operand(&mut indices),
            source.as_operand(),
        )
    }

    /// A copy, with `source` written along an axis from the index `start`, which may be a tensor. A
    /// compiled graph makes no copy if the original is not used again.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1, 2, 3, 4].update_slice::<Axis<0>>(1, &tensor![8, 9]), [1, 8, 9, 4]);
    /// ```
    ///
    /// # Panics
    ///
    /// If the range is outside the axis, or if another run-time dim differs.
    #[doc(alias = "dynamic_update_slice", alias = "slice_scatter")]
    #[inline(always)]
    #[track_caller]
    fn update_slice<Ax: AxisOf<S, W, op::update_slice, Position = O>>(
        &self,
        start: impl Operand<i64, B, Shape = ()>,
        source: &Tensor<R, T, B>,
    ) -> Tensor<S, T, B>
    where
        R: AlignedWith<S, O, op::update_slice>,
    {
        let mut copy = self.tensor().clone();
        copy.write_slice(Ax::INDEX, start, source);
        copy
    }
}

impl<S: Shape, T: Element, B: Backend, R: Shape, W, O> IndexOps<S, T, B, R, W, O>
    for Tensor<S, T, B>
{
}

impl<S: Shape, T: Element, B: Backend> Tensor<S, T, B> {
    #[inline(always)]
    #[track_caller]
    pub(crate) fn gather_along<R: Shape>(
        &self,
        op: &str,
        axis: usize,
        indices: OperandRef<i64, B>,
    ) -> Tensor<R, T, B> {
        if const { !(S::IS_STATIC && R::IS_STATIC) } {
            or_fail!(checks::check_equal_sizes(
                op,
                self.named(),
                indices.named,
                Some(axis)
            ));
        }
        self.apply_kernel(
            op,
            cpu::Gather { axis },
            (&[self.as_operand().data], &[indices.data]),
            indices.named.sizes,
        )
        .inherit_factors(&[self.factor_source(), indices.factor_source()])
    }

    #[inline(always)]
    #[track_caller]
    fn scatter_with<With: Merge<T>>(
        &self,
        op: &str,
        kernel: Scatter<With>,
        indices: OperandRef<i64, B>,
        source: OperandRef<T, B>,
    ) -> Self
    where
        Scatter<With>: ToOp,
    {
        or_fail!(checks::check_equal_sizes(
            op,
            self.named(),
            source.named,
            Some(kernel.axis)
        ));
        or_fail!(checks::matches(
            op,
            source.named,
            if kernel.by_slices { kernel.axis } else { 0 },
            indices.named
        ));
        let mut copy = self.clone();
        copy.modify(op, kernel, (&[source.data], &[indices.data]));
        copy
    }

    /// [`update_slice`](IndexOps::update_slice) in place.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn write_slice<R: Shape>(
        &mut self,
        axis: usize,
        mut start: impl Operand<i64, B, Shape = ()>,
        source: &Tensor<R, T, B>,
    ) {
        match checks::check_equal_sizes("update_slice", self.named(), source.named(), Some(axis)) {
            Ok(()) => self.modify(
                "update_slice",
                UpdateSlice { axis },
                (&[source.as_operand().data], &[as_operand(&mut start).data]),
            ),
            Err(error) => *self = Self::from_error(error),
        }
    }
}

/// One-hot encoding of class indices as rows of `Classes` elements.
pub trait OneHotOps<S: Shape, T: Element, B: Backend, Classes: Dim, O: Shape>:
    AsTensor<S, T, B>
{
    /// Adds a last axis, with a one at each element's index and zeros elsewhere.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![2, 0].one_hot::<f32>(Size::<3>), [[0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]);
    /// ```
    ///
    /// # Panics
    ///
    /// If a class is negative, or is not below the number of classes.
    #[inline(always)]
    #[track_caller]
    fn one_hot<U: Element>(&self, classes: Classes) -> Tensor<O, U, B>
    where
        S: Splice<(Classes,), (), op::one_hot, Out = O>,
        T: Integer,
    {
        let x = self.tensor();
        let sizes = result_sizes!(
            O,
            [],
            Sizes::checked(
                "one_hot",
                &x.named().sizes.splice(S::RANK..S::RANK, &[classes.size()])
            )
        );
        x.apply_unary_kernel("one_hot", cpu::OneHot(PhantomData), sizes)
    }
}

impl<S: Shape, T: Element, B: Backend, Classes: Dim, O: Shape> OneHotOps<S, T, B, Classes, O>
    for Tensor<S, T, B>
{
}
