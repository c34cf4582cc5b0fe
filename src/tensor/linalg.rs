//! Linear systems. Each op takes a square matrix, or a batch of them in the last two axes.

use super::checks::{self, Checked};
use super::operand::{Operand, as_operand};
use super::tensor::Tensor;
use crate::backend::{Backend, Readable, ToOp};
use crate::cpu::{Cholesky, Det, Kernel, KernelError, Solve};
use crate::element::Float;
use crate::error::{ErrorKind, LinalgError, ShapeError};
use crate::layout::Sizes;
use crate::shape::rules::{Solvable, Square};
use crate::shape::{Shape, op};

/// # Panics
///
/// Each of these panics if run-time sizes are not square or do not match.
impl<S: Shape, T: Float, B: Backend> Tensor<S, T, B> {
    /// The `x` with `self.matmul(x) == sides`, by elimination with partial pivoting. `sides` is a
    /// vector or a matrix, and batches broadcast as in `matmul`.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[0.0, 2.0], [4.0, 0.0]].solve(&tensor![2.0, 8.0]), [2.0, 1.0]);
    /// ```
    ///
    /// # Panics
    ///
    /// If a matrix is singular.
    #[inline(always)]
    #[track_caller]
    pub fn solve<R: Shape + Solvable<S, Out = O>, O: Shape>(
        &self,
        sides: impl Operand<T, B, Shape = R>,
    ) -> Tensor<O, T, B> {
        Tensor::from_linalg_result("solve", self.solve_system(sides))
    }

    /// The inverse. To apply it, `solve` is faster and more accurate.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1.0, 2.0], [0.0, 2.0]].inverse(), [[1.0, -1.0], [0.0, 0.5]]);
    /// ```
    ///
    /// # Panics
    ///
    /// If a matrix is singular.
    #[doc(alias = "inv")]
    #[inline(always)]
    #[track_caller]
    pub fn inverse(&self) -> Self
    where
        S: Square<op::inverse>,
    {
        Self::from_linalg_result(
            "inverse",
            self.run_factorization("inverse", Solve, *self.named().sizes),
        )
    }

    /// The determinant.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1.0, 2.0], [4.0, 4.0]].det().item(), -4.0);
    /// ```
    ///
    /// # Panics
    ///
    /// If run-time sizes do not fit, as when the matrices are not square.
    #[inline(always)]
    #[track_caller]
    pub fn det<Batch: Shape>(&self) -> Tensor<Batch, T, B>
    where
        S: Square<op::det, Batch = Batch>,
    {
        Tensor::from_linalg_result(
            "det",
            self.run_factorization("det", Det, Sizes::new(&self.named().sizes[..Batch::RANK])),
        )
    }

    /// The lower triangular `l` with `l.matmul(l.t()) == self`. It reads only the lower triangle.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[4.0, 2.0], [2.0, 10.0]].cholesky(), [[2.0, 0.0], [1.0, 3.0]]);
    /// ```
    ///
    /// # Panics
    ///
    /// If a matrix is not positive definite.
    #[inline(always)]
    #[track_caller]
    pub fn cholesky(&self) -> Self
    where
        S: Square<op::cholesky>,
    {
        Self::from_linalg_result(
            "cholesky",
            self.run_factorization("cholesky", Cholesky, *self.named().sizes),
        )
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn from_linalg_result(op: &str, result: Result<Self, LinalgError>) -> Self {
        match result {
            Ok(tensor) => tensor,
            Err(error) => Self::from_error(ShapeError::with_kind(
                ErrorKind::Linalg(error),
                format_args!("{op}: {error}"),
            )),
        }
    }

    #[inline(always)]
    #[track_caller]
    fn solve_system<R: Shape, O: Shape>(
        &self,
        mut sides: impl Operand<T, B, Shape = R>,
    ) -> Result<Tensor<O, T, B>, LinalgError> {
        let sides = as_operand(&mut sides);
        let sizes = if const { S::IS_STATIC && R::IS_STATIC } {
            Ok(O::SIZES)
        } else {
            checks::matmul("solve", self.named(), sides.named)
        };
        self.run_linalg_kernel("solve", Solve, &[self.as_operand().data, sides.data], sizes)
            .map(|x| x.inherit_factors(&[self.factor_source(), sides.factor_source()]))
    }

    #[inline(always)]
    #[track_caller]
    fn run_factorization<O: Shape>(
        &self,
        op: &str,
        kernel: impl Kernel<T, Out = T> + ToOp,
        sizes: Sizes,
    ) -> Result<Tensor<O, T, B>, LinalgError> {
        self.run_linalg_kernel(op, kernel, &[self.as_operand().data], Ok(sizes))
    }

    #[inline(always)]
    #[track_caller]
    fn run_linalg_kernel<O: Shape>(
        &self,
        op: &str,
        kernel: impl Kernel<T, Out = T> + ToOp,
        operands: &[B::Ref<'_, T>],
        sizes: Checked,
    ) -> Result<Tensor<O, T, B>, LinalgError> {
        let sizes = if const { S::IS_STATIC } {
            sizes
        } else {
            checks::square(op, self.named()).and(sizes)
        };
        // A closure would hide the caller's location from a trace.
        let sizes = match sizes {
            Ok(sizes) => sizes,
            Err(error) => return Ok(Tensor::from_error(error)),
        };
        match B::run::<S, O, T, T, _>(kernel, operands, &[], &sizes) {
            Ok(data) => Ok(Tensor::from_data(data).inherit_factors(&[self.factor_source()])),
            Err(KernelError::Linalg(error)) => Err(error),
            Err(error) => Ok(Tensor::from_error(checks::make_kernel_error(
                op,
                self.named(),
                error,
            ))),
        }
    }
}

/// The forms that return an error, for backends whose elements are readable.
impl<S: Shape, T: Float, B: Backend + Readable> Tensor<S, T, B> {
    /// [`solve`](Self::solve), or an error if a matrix is singular.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert!(tensor![[0.0]].try_solve(tensor![1.0]).is_err());
    /// ```
    ///
    /// # Panics
    ///
    /// If run-time sizes do not fit, as when the matrices are not square.
    #[inline(always)]
    #[track_caller]
    pub fn try_solve<R: Shape + Solvable<S, Out = O>, O: Shape>(
        &self,
        sides: impl Operand<T, B, Shape = R>,
    ) -> Result<Tensor<O, T, B>, LinalgError> {
        self.solve_system(sides)
    }

    /// [`inverse`](Self::inverse), or an error if a matrix is singular.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[4.0]].try_inverse(), Ok(tensor![[0.25]]));
    /// ```
    ///
    /// # Panics
    ///
    /// If run-time sizes do not fit, as when the matrices are not square.
    #[inline(always)]
    #[track_caller]
    pub fn try_inverse(&self) -> Result<Self, LinalgError>
    where
        S: Square<op::inverse>,
    {
        self.run_factorization("inverse", Solve, *self.named().sizes)
    }

    /// [`cholesky`](Self::cholesky), or an error if a matrix is not positive definite.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert!(tensor![[-1.0]].try_cholesky().is_err());
    /// ```
    ///
    /// # Panics
    ///
    /// If run-time sizes do not fit, as when the matrices are not square.
    #[inline(always)]
    #[track_caller]
    pub fn try_cholesky(&self) -> Result<Self, LinalgError>
    where
        S: Square<op::cholesky>,
    {
        self.run_factorization("cholesky", Cholesky, *self.named().sizes)
    }
}
