//! The matrix product.

use super::broadcast::Broadcast;
use super::dim::Dim;
use super::equal::{equality, equivalent_dims, unsuggested};
use super::matrix::BatchShape;
use super::seal::seal;
use super::tuple::Shape;
use shapewise_macros::{for_each, opaque};

/// The left side's last axis is the right side's second to last, and the axes before the matrices
/// broadcast. A vector is a row on the left and a column on the right.
///
/// `shape![Batch, 2, 3]` and `shape![3, 4]` give `shape![Batch, 2, 4]`.
#[diagnostic::on_unimplemented(message = "matmul: cannot multiply `{Self}` by `{Right}`")]
pub trait MatMul<Right> {
    /// The shape of the product.
    type Out: Shape;
    seal!(trait);
}

// rustc quotes this impl in the error for a generic shape, so it is kept to one line.
impl<Left, Right: RightOperand<Left>> MatMul<Right> for Left {
    type Out = Right::Out;
    seal!();
}

/// The steps of [`MatMul`].
pub trait RightOperand<Left> {
    /// The shape of the product.
    type Out: Shape;
}

impl<
    Left,
    Right,
    Sides,
    LeftBatch,
    RightBatch,
    Checked,
    Batch,
    Rows,
    Columns,
    Inner,
    RightInner,
    Out: Shape,
> RightOperand<Left> for Right
where
    Right: ReportMultipliable<Left, Sides> + Multipliable<Left, Sides = Sides>,
    Sides: NotScalars<
            Left,
            Right,
            Parts = ((LeftBatch, Rows, Inner), (RightBatch, RightInner, Columns)),
        >,
    Inner: ReportSameInner<RightInner, Checked> + SameInner<RightInner, Then<LeftBatch> = Checked>,
    Checked: SameBatch<RightBatch, Out = Batch>,
    (Rows, Columns): OuterAxes<Batch, Out = Out>,
{
    type Out = Out;
}

unsuggested! {
    #[diagnostic::on_unimplemented(
        message = "matmul: the rank of `{Left}` or of `{Self}` is not known here",
        label = "add the bound `{Left}: MatMul<{Self}>`, with `Out = {Left}` if the result has that shape, or a `MatrixShape` bound for a batch of matrices"
    )]
    /// Both sides of a product are tuples, or have a `MatrixShape` bound.
    Multipliable<Left> {
        /// The `AsLeft` of one side and the `AsRight` of the other.
        type Sides;
    }
    ReportMultipliable
}

#[opaque]
impl<Left: Factor, Right: Factor> Multipliable<Left> for Right {
    type Sides = (Left::AsLeft, Right::AsRight);
}

/// Neither side of a product is a scalar.
#[diagnostic::on_unimplemented(
    message = "matmul: `{Left}` and `{Right}` are not both vectors or matrices",
    label = "each side needs at least one axis; use `*` for a scalar"
)]
pub trait NotScalars<Left, Right> {
    /// The batch axes, the outer axis and the inner dim of each side.
    type Parts;
}

#[opaque]
impl<Left, Right, A, B, C, D, E, F> NotScalars<Left, Right> for ((A, B, C), (D, E, F)) {
    type Parts = Self;
}

/// A shape as an operand of a product: its batch axes, and its rows and columns.
pub trait Factor {
    type AsLeft;
    type AsRight;
}

impl Factor for () {
    type AsLeft = ();
    type AsRight = ();
}

impl<Inner> Factor for (Inner,) {
    type AsLeft = ((), (), Inner);
    type AsRight = ((), Inner, ());
}

macro_rules! factor {
    ($_before:literal [$($batch:ident)*] 2 [$rows:ident $columns:ident]) => {
        impl<$($batch,)* $rows, $columns> Factor for ($($batch,)* $rows, $columns) {
            type AsLeft = (($($batch,)*), ($rows,), $columns);
            type AsRight = (($($batch,)*), $rows, ($columns,));
        }
    };
    ($($_other_cut:tt)*) => {};
}
for_each!(cut, factor);

/// The rows and the columns of a product, each `()` if that side is a vector, after the axes `Batch`.
pub trait OuterAxes<Batch> {
    type Out;
}

impl<Batch> OuterAxes<Batch> for ((), ()) {
    type Out = Batch;
}

impl<Batch: BatchShape, Rows: Dim> OuterAxes<Batch> for ((Rows,), ()) {
    type Out = Batch::Vectors<Rows>;
}

impl<Batch: BatchShape, Columns: Dim> OuterAxes<Batch> for ((), (Columns,)) {
    type Out = Batch::Vectors<Columns>;
}

impl<Batch: BatchShape, Rows: Dim, Columns: Dim> OuterAxes<Batch> for ((Rows,), (Columns,)) {
    type Out = Batch::Matrices<Rows, Columns>;
}

macro_rules! same_inner {
    (#[$diagnostic:meta]) => {
        equality! {
            /// The dims that a product sums over are the same.
            #[$diagnostic]
            SameInner<Other>
        }
        unsuggested!(#[$diagnostic] SameInner<Other> ReportSameInner);
    };
}

same_inner! {
    #[diagnostic::on_unimplemented(
        message = "matmul: the left side has `{Self}` columns but the right side has `{Other}` rows",
        label = "the inner dims differ"
    )]
}
equivalent_dims!(SameInner);

/// The batch axes of a product broadcast.
#[diagnostic::on_unimplemented(
    message = "matmul: cannot broadcast the batch axes `{Self}` with `{Other}`",
    label = "from the last batch axis backwards, dims must be the same or `One`"
)]
pub trait SameBatch<Other> {
    /// The batch axes of the product.
    type Out: BatchShape;
}

#[opaque]
impl<Other: BatchShape> SameBatch<Other> for () {
    type Out = Other;
}

macro_rules! same_batch {
    (0 []) => {};
    ($rank:literal [$($dim:ident $_index:tt),*]) => {
        #[opaque]
        impl<$($dim,)* Other, Out: BatchShape> SameBatch<Other> for ($($dim,)*)
        where
            Self: Broadcast<Other, Out = Out>,
        {
            type Out = Out;
        }
    };
}
for_each!(rank, same_batch);
