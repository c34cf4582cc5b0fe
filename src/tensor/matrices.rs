//! Dot, outer and cross products, and the trace and triangles of matrices.

use super::binary;
use super::checks::{self, or_fail};
use super::operand::{Operand, as_operand};
use super::tensor::Tensor;
use crate::backend::Backend;
use crate::cpu::{self, Triangle};
use crate::element::{Element, Number};
use crate::error::ShapeError;
use crate::layout::{AxisSet, SizeRule, Sizes, View};
use crate::shape::rules::{Matrices, SameDim, Square, Triples};
use crate::shape::{Dim, One, Shape, op};

impl<Len: Dim, T: Number, B: Backend> Tensor<(Len,), T, B> {
    /// The sum of the products of the elements. Complex numbers are not conjugated.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1, 2].dot(tensor![3, 4]).item(), 11);
    /// ```
    ///
    /// # Panics
    ///
    /// If the run-time lengths differ.
    #[doc(alias = "inner", alias = "vecdot")]
    #[inline(always)]
    #[track_caller]
    pub fn dot<Other: Dim + SameDim<Len, op::dot>>(
        &self,
        other: impl Operand<T, B, Shape = (Other,)>,
    ) -> Tensor<(), T, B> {
        self.apply_matmul("dot", other)
    }

    /// The product of each element with each of the other's.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1, 2].outer(tensor![1, 10]), [[1, 10], [2, 20]]);
    /// ```
    #[doc(alias = "ger")]
    #[inline(always)]
    #[track_caller]
    pub fn outer<Other: Dim>(
        &self,
        mut other: impl Operand<T, B, Shape = (Other,)>,
    ) -> Tensor<(Len, Other), T, B> {
        let column: Tensor<(Len, One), T, B> = self.apply_view_by(
            "outer",
            &View::Reshape(Sizes::new(&[self.named().sizes[0], 1])),
            const { SizeRule::splice(1..1, 1, false) },
        );
        column.apply_binary::<(Other,), _, T, _>("outer", binary::Mul, as_operand(&mut other))
    }
}

impl<S: Shape, T: Element, B: Backend> Tensor<S, T, B> {
    /// The cross product along the last axis.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1, 0, 0].cross(tensor![0, 1, 0]), [0, 0, 1]);
    /// ```
    ///
    /// # Panics
    ///
    /// If the run-time sizes differ, or the last is not 3.
    #[inline(always)]
    #[track_caller]
    pub fn cross(&self, mut other: impl Operand<T, B, Shape = S>) -> Self
    where
        S: Triples,
        T: Number,
    {
        let x = self.named();
        let other = as_operand(&mut other);
        if const { !S::IS_STATIC } {
            or_fail!(checks::check_equal_sizes("cross", x, other.named, None));
            if x.sizes.last() != Some(&3) {
                return Self::from_error(ShapeError::new(format_args!(
                    "cross: the last axis of {x} does not have size 3"
                )));
            }
        }
        self.apply_kernel::<S, T, _>(
            "cross",
            cpu::Cross,
            (&[self.as_operand().data, other.data], &[]),
            x.sizes,
        )
    }

    /// The sum of the diagonal of each matrix in the last two axes.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1.0, 2.0], [3.0, 4.0]].trace().item(), 5.0);
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn trace<Batch: Shape>(&self) -> Tensor<Batch, T::Total, B>
    where
        S: Square<op::trace, Batch = Batch>,
    {
        let diagonal: Tensor<S::DropLast, T, B> =
            self.apply_view("trace", const { &View::diagonal(S::RANK) });
        diagonal.apply_reduction(cpu::Sum, AxisSet::NONE.with(Batch::RANK), false)
    }

    /// Zeroes each matrix above a diagonal: 0 is the main one, and 1 is the one above it.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].tril(0), [[1, 0], [3, 4]]);
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn tril(&self, offset: isize) -> Self
    where
        S: Matrices<op::tril>,
    {
        self.keep_triangle(false, offset)
    }

    /// Zeroes each matrix below a diagonal.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].triu(1), [[0, 2], [0, 0]]);
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn triu(&self, offset: isize) -> Self
    where
        S: Matrices<op::triu>,
    {
        self.keep_triangle(true, offset)
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn keep_triangle(&self, keeps_upper: bool, offset: isize) -> Self {
        self.apply_unary_kernel(
            "triangle",
            Triangle {
                keeps_upper,
                offset,
            },
            self.named().sizes,
        )
    }
}
