//! Matrix multiplication.

use super::checks::{self, result_sizes};
use super::operand::{Operand, as_operand};
use super::tensor::Tensor;
use crate::backend::Backend;
use crate::cpu;
use crate::element::Number;
use crate::shape::rules::{MatMul, SameInner};
use crate::shape::{Dim, Shape};

impl<S: Shape, T: Number, B: Backend> Tensor<S, T, B> {
    /// The matrix product. Axes before the last two are batches, and broadcast. A vector is a row
    /// on the left and a column on the right.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let a = tensor![[1.0, 2.0], [3.0, 4.0]];
    /// assert_eq!(a.matmul(&a), [[7.0, 10.0], [15.0, 22.0]]);
    /// assert_eq!(tensor![1.0, 1.0].matmul(&a), [4.0, 6.0]);
    /// ```
    ///
    /// # Panics
    ///
    /// If a run-time dim has different sizes on the two sides.
    #[doc(alias = "mm", alias = "bmm")]
    #[inline(always)]
    #[track_caller]
    // On one line, the signature takes two lines less of each error that quotes it.
    #[rustfmt::skip]
    pub fn matmul<R: Shape, O: Shape>(&self, other: impl Operand<T, B, Shape = R>) -> Tensor<O, T, B> where S: MatMul<R, Out = O> {
        self.apply_matmul("matmul", other)
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn apply_matmul<R: Shape, O: Shape>(
        &self,
        name: &str,
        mut other: impl Operand<T, B, Shape = R>,
    ) -> Tensor<O, T, B> {
        let other = as_operand(&mut other);
        let sizes = result_sizes!(O, [S, R], checks::matmul(name, self.named(), other.named));
        self.apply_kernel::<O, T, _>(
            name,
            cpu::MatMul,
            (&[self.as_operand().data, other.data], &[]),
            sizes,
        )
        .inherit_factors(&[self.factor_source(), other.factor_source()])
    }
}

impl<Rows: Dim, Columns: Dim, T: Number, B: Backend> Tensor<(Rows, Columns), T, B> {
    /// [`matmul`](Self::matmul) of a matrix and a vector.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].matvec(tensor![1, 1]), [3, 7]);
    /// ```
    ///
    /// # Panics
    ///
    /// If the inner dims are run-time ones of different sizes.
    #[doc(alias = "mv")]
    #[inline(always)]
    #[track_caller]
    pub fn matvec<Len: Dim>(
        &self,
        vector: impl Operand<T, B, Shape = (Len,)>,
    ) -> Tensor<(Rows,), T, B>
    where
        Columns: SameInner<Len>,
    {
        self.apply_matmul("matvec", vector)
    }
}
