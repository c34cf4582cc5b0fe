//! Rules for ops on the matrices in the last two axes.

use super::arithmetic::{Compute, MayEqual, Minimum};
use super::axis::{Axis, HasAxis};
use super::dim::{Dim, Size};
use super::equal::Same;
use super::matmul::{Factor, MatMul, SameBatch};
use super::op;
use super::permute::Swap;
use super::seal::seal;
use super::tuple::Shape;
use shapewise_macros::{for_each, opaque};

/// Any batch dims, then a matrix. It is the one bound that generic code needs for `t`, `matmul` and the
/// decompositions.
///
/// ```
/// # use shapewise::prelude::*;
/// fn gram<S: MatrixShape>(a: &Tensor<S>) -> Tensor<WithMatrix<S, S::Columns, S::Columns>> {
///     a.t().matmul(a)
/// }
/// assert_eq!(gram(&tensor![[[1.0], [2.0]]]), [[[5.0]]]);
/// ```
#[diagnostic::on_unimplemented(
    message = "the shape `{Self}` is not a matrix or a batch of matrices",
    label = "this needs at least two axes"
)]
pub trait MatrixShape:
    Shape
    + HasAxis<Axis<-1>, (), Dim = <Self as MatrixShape>::Columns>
    + HasAxis<Axis<-2>, (), Dim = <Self as MatrixShape>::Rows>
    + Swap<
        Axis<-2>,
        Axis<-1>,
        ((), ()),
        Out = WithMatrix<Self, <Self as MatrixShape>::Columns, <Self as MatrixShape>::Rows>,
    > + Factor<
        AsLeft = (
            <Self as MatrixShape>::Batch,
            (<Self as MatrixShape>::Rows,),
            <Self as MatrixShape>::Columns,
        ),
        AsRight = (
            <Self as MatrixShape>::Batch,
            <Self as MatrixShape>::Rows,
            (<Self as MatrixShape>::Columns,),
        ),
    >
{
    /// The axes before the matrices.
    type Batch: BatchShape<Matrices<Self::Rows, Self::Columns> = Self, Vectors<Self::Rows> = Self::DropLast>;
    /// The second to last dim.
    type Rows: Dim;
    /// The last dim.
    type Columns: Dim;
}

/// The batch axes of the [`MatrixShape`] `S`, then a matrix of `Rows` by `Columns`.
pub type WithMatrix<S, Rows, Columns> =
    <<S as MatrixShape>::Batch as BatchShape>::Matrices<Rows, Columns>;

/// The batch axes of the [`MatrixShape`] `S`, then a vector of `Len`.
pub type WithVector<S, Len> = <<S as MatrixShape>::Batch as BatchShape>::Vectors<Len>;

/// Any batch dims, then a square matrix: the bound for `inverse`, `solve`, `det`, `cholesky` and `eigh`.
///
/// ```
/// # use shapewise::prelude::*;
/// fn symmetrize<S: SquareShape>(a: &Tensor<S>) -> Tensor<S> {
///     (a + a.t()) * 0.5
/// }
/// assert_eq!(symmetrize(&tensor![[1.0, 0.0], [2.0, 3.0]]), [[1.0, 1.0], [1.0, 3.0]]);
/// ```
#[diagnostic::on_unimplemented(
    message = "the shape `{Self}` is not a square matrix or a batch of them",
    label = "the last two axes must have the same dim"
)]
pub trait SquareShape: MatrixShape<Columns = <Self as MatrixShape>::Rows> {}

/// A shape of up to four axes, which can stand before a matrix.
pub trait BatchShape: Shape + SameBatch<Self, Out = Self> + SameBatch<(), Out = Self> {
    /// These axes, then one more.
    type Vectors<Len: Dim>: Shape<DropLast = Self>;
    /// These axes, then two more.
    type Matrices<Rows: Dim, Columns: Dim>: MatrixShape<Batch = Self, Rows = Rows, Columns = Columns>;
}

macro_rules! matrix_shape {
    ($_before:literal [$($batch:ident)*] 2 $_matrix:tt) => {
        #[diagnostic::do_not_recommend]
        impl<$($batch: Dim,)* Rows: Dim, Columns: Dim> MatrixShape for ($($batch,)* Rows, Columns) {
            type Batch = ($($batch,)*);
            type Rows = Rows;
            type Columns = Columns;
        }

        #[diagnostic::do_not_recommend]
        impl<$($batch: Dim,)* Side: Dim> SquareShape for ($($batch,)* Side, Side) {}

        #[diagnostic::do_not_recommend]
        impl<$($batch: Dim),*> BatchShape for ($($batch,)*) {
            type Vectors<Len: Dim> = ($($batch,)* Len,);
            type Matrices<Rows: Dim, Columns: Dim> = ($($batch,)* Rows, Columns);
        }
    };
    ($($_other_cut:tt)*) => {};
}
for_each!(cut, matrix_shape);

/// [`MatrixShape`] in the form that ops require, with the op's name in the error.
#[diagnostic::on_unimplemented(
    message = "{Op}: the shape `{Self}` is not a matrix or a batch of matrices",
    label = "this needs at least two axes"
)]
pub trait Matrices<Op> {
    /// The axes before the matrices.
    type Batch: BatchShape;
    /// The second to last dim.
    type Rows: Dim;
    /// The last dim.
    type Columns: Dim;
}

#[opaque]
impl<S: MatrixShape, Op> Matrices<Op> for S {
    type Batch = <S as MatrixShape>::Batch;
    type Rows = <S as MatrixShape>::Rows;
    type Columns = <S as MatrixShape>::Columns;
}

/// [`SquareShape`] in the form that ops require, with the op's name in the error.
#[diagnostic::on_unimplemented(
    message = "{Op}: the shape `{Self}` is not a square matrix or a batch of them",
    label = "the last two axes must have the same dim"
)]
pub trait Square<Op> {
    /// The axes before the matrices.
    type Batch: Shape;
    /// The dim of both matrix axes.
    type Side: Dim;
}

#[opaque]
impl<S: Matrices<Op, Rows: Same<S::Columns>>, Op> Square<Op> for S {
    type Batch = <S as Matrices<Op>>::Batch;
    type Side = S::Rows;
}

/// The last axis has size 3.
#[diagnostic::on_unimplemented(
    message = "cross: the last axis of `{Self}` does not have size 3",
    label = "this needs vectors in space"
)]
pub trait Triples {}

#[opaque]
impl<S: HasAxis<Axis<-1>, Dim: MayEqual<Size<3>>>> Triples for S {}

/// The right sides of a linear system whose matrices have the shape `A`.
#[diagnostic::on_unimplemented(
    message = "solve: the matrix `{A}` and the right side `{Self}` do not make a square system",
    label = "the matrix must be square, with as many rows as the right side, and batches must broadcast"
)]
pub trait Solvable<A> {
    /// The shape of the solution.
    type Out: Shape;
    seal!(trait);
}

#[opaque]
impl<Sides, A: Square<op::solve> + MatMul<Sides>> Solvable<A> for Sides {
    type Out = <A as MatMul<Sides>>::Out;
    seal!();
}

/// The right sides of a least-squares problem whose matrices have the shape `A`.
#[diagnostic::on_unimplemented(
    message = "lstsq: the matrix `{A}` and the right side `{Self}` do not make a system",
    label = "they must have as many rows, and batches must broadcast"
)]
pub trait Fittable<A> {
    /// `A`, with its last two axes exchanged.
    type Transposed: Shape;
    /// The shape of the solution.
    type Out: Shape;
    seal!(trait);
}

#[opaque]
impl<Sides, A: Swap<Axis<-2>, Axis<-1>, Out = Transposed>, Transposed: Shape + MatMul<Sides>>
    Fittable<A> for Sides
{
    type Transposed = Transposed;
    type Out = <Transposed as MatMul<Sides>>::Out;
    seal!();
}

/// The shapes of the factors of a matrix whose dims are not generic. `K` is its smaller side: `Dyn` if one is a
/// run-time dim.
#[diagnostic::on_unimplemented(
    message = "{Op}: cannot work out the factors of the shape `{Self}`",
    label = "this needs at least two axes"
)]
pub trait Decomposable<Op> {
    /// `(.., rows, K)`.
    type Tall: Shape;
    /// `(.., K)`.
    type Values: Shape;
    /// `(.., K, columns)`.
    type Wide: Shape;
    seal!(trait);
}

#[opaque]
impl<S, Op, Rows, Columns, K: Dim, Tall: Shape, Wide: Shape> Decomposable<Op> for S
where
    S: HasAxis<Axis<-2>, Dim = Rows, With<K> = Wide>
        + HasAxis<Axis<-1>, Dim = Columns, With<K> = Tall>,
    Minimum<Rows, Columns>: Compute<Out = K>,
{
    type Tall = Tall;
    type Values = Wide::DropLast;
    type Wide = Wide;
    seal!();
}
