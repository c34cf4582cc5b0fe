//! Joining tensors along an axis.

use super::algebra::SumWith;
use super::axis::AxisOf;
use super::dim::Dim;
use super::equal::Same;
use super::locate::{AxisInfo, Locate};
use super::op;
use super::seal::seal;
use super::tuple::Shape;
use core::marker::PhantomData;
use shapewise_macros::opaque;

/// The sum of two dims, as `dim![A + B]` writes it. A growing cache needs this bound.
///
/// ```
/// # use shapewise::prelude::*;
/// fn grow<Past: Dim + AddDim<One>, D: Dim>(cache: &Tensor<(Past, D)>, new: &Tensor<(One, D)>)
///     -> Tensor<shape![Past + 1, D]>
/// {
///     cache.concat::<Axis<0>>(new)
/// }
/// assert_eq!(grow(&tensor![[1.0, 2.0]], &tensor![[3.0, 4.0]]), [[1.0, 2.0], [3.0, 4.0]]);
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot add the sizes `{Self}` and `{Other}` here",
    label = "a dim is generic, or is above 4096 and not written with `dim!` or `shape!`, or the sum reaches 10^12"
)]
pub trait AddDim<Other> {
    /// The sum.
    type Out: Dim;
    seal!(trait);
}

#[opaque]
impl<D: SumWith<Other, Out = Out>, Other, Out: Dim> AddDim<Other> for D {
    type Out = Out;
    seal!();
}

/// This shape has the dims of `Left` on every axis but the one at `Position`.
#[diagnostic::on_unimplemented(
    message = "{Op}: `{Left}` and `{Self}` differ on an axis other than the given one",
    label = "only `{Position}` may differ; `rename` changes a name, or `Size<1>` to `One`"
)]
pub trait AlignedWith<Left, Position, Op> {
    /// This shape's dim on that axis.
    type Len: Dim;
}

#[opaque]
impl<Left, Right, Position, Rest, Len: Dim, Op> AlignedWith<Left, Position, Op> for Right
where
    Left: Locate<Position, (), AxisInfo: AxisInfo<Removed = Rest>>,
    Right: Locate<Position, (), AxisInfo: AxisInfo<Dim = Len, Removed: Same<Rest>>>,
{
    type Len = Len;
}

/// This shape can follow `Left`: they agree on every axis but `Ax`, whose sizes add up.
#[diagnostic::on_unimplemented(
    message = "concat: cannot join `{Left}` and `{Self}` along that axis",
    label = "only `{Ax}` may differ; `rename` changes a name, or `Size<1>` to `One`"
)]
pub trait ConcatOnto<Left, Ax, Witness = ()> {
    /// The position of the axis.
    const INDEX: usize;
    /// The same, as an `Axis`.
    type Position;
    /// The joined shape.
    type Out: Shape;
    seal!(trait);
}

impl<Left, Right: Shape, Ax, Witness, Position, LeftLen, Added, Len: Dim, Out: Shape>
    ConcatOnto<Left, Ax, Witness> for Right
where
    Ax: AxisOf<Left, Witness, op::concat, Position = Position, Dim = LeftLen, With<Len> = Out>,
    Right: AlignedWith<Left, Position, op::concat, Len = Added>,
    LeftLen: AddDim<Added, Out = Len>,
{
    const INDEX: usize = Ax::INDEX;
    type Position = Position;
    type Out = Out;
    seal!();
}

/// The shapes of several operands of a concat: the first, and the rest.
pub struct Several<First, Rest>(PhantomData<(First, Rest)>);

#[opaque]
impl<Left, First, Rest, Ax, Witness, Position, Joined, Out: Shape> ConcatOnto<Left, Ax, Witness>
    for Several<First, Rest>
where
    First: ConcatOnto<Left, Ax, Witness, Position = Position, Out = Joined>,
    Rest: ConcatOnto<Joined, Position, Out = Out>,
{
    const INDEX: usize = First::INDEX;
    type Position = Position;
    type Out = Out;
    seal!();
}
