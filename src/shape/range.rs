//! Ranges and indices of `slice!` that are known at compile time.

use super::arithmetic::{Compute, DividedBy, Eval, Measure, Minus, Plus};
use super::dim::{Dim, One, StaticDim};
use crate::layout::Position;
use core::marker::PhantomData;
use shapewise_macros::opaque;

/// The position `Offset` elements after the start of an axis.
pub struct FromStart<Offset>(PhantomData<Offset>);

/// The position `Offset` elements before the end of an axis.
pub struct FromEnd<Offset>(PhantomData<Offset>);

/// [`FromStart`] or [`FromEnd`].
pub trait StaticPosition {
    /// The position as a value.
    const VALUE: Position;
    /// The expression for its index on an axis of size `D`.
    type Index<D>;
}

impl<Offset: StaticDim> StaticPosition for FromStart<Offset> {
    const VALUE: Position = Position {
        offset: Offset::SIZE,
        is_from_end: false,
    };
    type Index<D> = Offset;
}

impl<Offset: StaticDim> StaticPosition for FromEnd<Offset> {
    const VALUE: Position = Position {
        offset: Offset::SIZE,
        is_from_end: true,
    };
    type Index<D> = Minus<D, Offset>;
}

/// A static dim that is not generic, so that the compiler can compute with its size.
pub trait ConcreteDim: StaticDim {}

impl<D: StaticDim + Measure> ConcreteDim for D {}

/// `Start <= End <= Self`.
#[diagnostic::on_unimplemented(
    message = "slice: this range does not fit an axis of size `{Self}`",
    label = "a bound is outside the axis, or the start is after the end"
)]
pub trait HasRange<Start, End, Step> {
    /// The number of indices in steps of `Step`.
    type Len: Dim;
}

#[opaque]
impl<D, Start: StaticPosition, End: StaticPosition, Step, Len: Dim> HasRange<Start, End, Step> for D
where
    Minus<D, End::Index<D>>: Eval,
    DividedBy<Minus<Plus<Minus<End::Index<D>, Start::Index<D>>, Step>, One>, Step>:
        Compute<Out = Len>,
{
    type Len = Len;
}

/// `Index < Self`.
#[diagnostic::on_unimplemented(
    message = "slice: this index is outside an axis of size `{Self}`",
    label = "indices start at 0, and -1 is the last"
)]
pub trait HasIndex<Index> {}

#[opaque]
impl<D, Index: StaticPosition> HasIndex<Index> for D where Minus<D, Plus<Index::Index<D>, One>>: Eval
{}
