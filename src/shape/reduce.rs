//! Removing a set of axes.

use super::axis::{Axis, HasAxis, for_each_witness};
use super::broadcast::Broadcast;
use super::condition::{Condition, No, Yes};
use super::dim::{Dim, One};
use super::equal::{Names, Same};
use super::seal::seal;
use super::tuple::{IntoShape, Shape};
use crate::layout::AxisSet;
use shapewise_macros::{for_each, opaque};

/// The shape has the distinct axes `Ax`: one position or name, or a tuple of them in any order.
///
/// ```
/// # use shapewise::prelude::*;
/// fn first_moment<S: Shape + ReduceShape<Axis<0>>>(x: &Tensor<S>) -> Tensor<Reduced<S, Axis<0>>> {
///     x.mean::<Axis<0>>()
/// }
/// assert_eq!(first_moment(&tensor![[1.0, 2.0], [3.0, 4.0]]), [2.0, 3.0]);
/// ```
///
/// The axes become a mask, and the generator writes one impl for each rank and mask, like this:
///
/// ```text
/// impl<D0: Dim, D1: Dim, D2: Dim> Removes<(D0, D1, D2)> for Mask<true, false, true> {
///     const AXES: AxisSet = AxisSet(0b101);
///     type Reduced = (D1,);
///     type Kept = (One, D1, One);
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot reduce the shape `{Self}` over those axes",
    label = "in `{Ax}`, an axis is missing or is listed twice"
)]
pub trait ReduceShape<Ax, Witness = ()>:
    IntoShape<Shape: Broadcast<Kept<Self, Ax, Witness>, Out = <Self as IntoShape>::Shape>>
{
    /// The shape without those axes.
    type Reduced: Shape;
    /// The shape with [`One`] on those axes.
    type Kept: Shape + Broadcast<<Self as IntoShape>::Shape, Out = <Self as IntoShape>::Shape>;
    #[doc(hidden)]
    const AXES: AxisSet;
    seal!(trait);
}

/// The shape `S` without the axes `Ax`: the result of `sum`.
pub type Reduced<S, Ax, Witness = ()> = <S as ReduceShape<Ax, Witness>>::Reduced;

/// The shape `S` with [`One`] on the axes `Ax`: the result of `sum_keepdim`.
pub type Kept<S, Ax, Witness = ()> = <S as ReduceShape<Ax, Witness>>::Kept;

#[opaque]
impl<Source, S, Ax, Witness, AxisMask> ReduceShape<Ax, Witness> for Source
where
    Source: IntoShape<Shape = S>,
    Ax: Pick<S, Witness, Mask = AxisMask>,
    AxisMask: Removes<S>,
{
    type Reduced = AxisMask::Reduced;
    type Kept = AxisMask::Kept;
    const AXES: AxisSet = AxisMask::AXES;
    seal!();
}

/// The shape becomes `Target` when the axes `Ax` are removed.
///
/// ```
/// # use shapewise::prelude::*;
/// fn holds<S: ReduceShapeTo<Target, Ax>, Target, Ax: Axes>() {}
/// holds::<shape![2, 3, 4], shape![3], Axes2<0, -1>>();
/// ```
#[diagnostic::on_unimplemented(
    message = "reducing `{Self}` over those axes does not give `{Target}`",
    label = "without `{Ax}`, the shape must be exactly the target"
)]
pub trait ReduceShapeTo<Target, Ax, Witness = ()>: ReduceShape<Ax, Witness> {}

#[opaque]
impl<S, Target: IntoShape, Ax, Witness> ReduceShapeTo<Target, Ax, Witness> for S where
    S: ReduceShape<Ax, Witness, Reduced: Same<Target::Shape>>
{
}

/// [`ReduceShape`] in the form that ops require, with the op's name in the error.
#[diagnostic::on_unimplemented(
    message = "{Op}: the shape `{S}` has no such axis, or set of distinct axes",
    label = "in `{Self}`, an axis is missing or repeated; a generic shape needs a `HasAxis` or `ReduceShape` bound"
)]
#[allow(missing_docs, reason = "the items are those of `ReduceShape`")]
pub trait AxesOf<S, Witness, Op> {
    type Reduced: Shape;
    type Kept: Shape;
    #[doc(hidden)]
    const AXES: AxisSet;
    seal!(trait);
}

macro_rules! axes_of {
    ([$($axis:ident $witness:ident $_position:ident $_before:ident $_after:ident),*] $($_ends:tt)*) => {
        axes_of!([$($axis, $witness),*] ($($axis,)*), ($($witness,)*));
    };
    ([$($parameter:ident),*] $axes:ty, $witness:ty) => {
        #[opaque]
        impl<S: ReduceShape<$axes, $witness>, Op, $($parameter),*> AxesOf<S, $witness, Op> for $axes {
            type Reduced = S::Reduced;
            type Kept = S::Kept;
            const AXES: AxisSet = S::AXES;
            seal!();
        }
    };
    ($witness:ty) => {
        axes_of!([Ax] Ax, $witness);
    };
}
for_each_witness!(axes_of);
for_each!(axis_tuple, axes_of);

/// A set of axes as a type: one flag for each position.
pub struct Mask<
    const A: bool = false,
    const B: bool = false,
    const C: bool = false,
    const D: bool = false,
    const E: bool = false,
    const F: bool = false,
>;

/// Sets a flag. There is no impl for one that is set already, so no axis can come twice.
pub trait Mark<Position> {
    type Out;
}

macro_rules! mark {
    ([$($before:ident)*] $index:literal [$($after:ident)*]) => {
        impl<$(const $before: bool,)* $(const $after: bool),*> Mark<Axis<$index>> for Mask<$($before,)* false, $($after),*> {
            type Out = Mask<$($before,)* true, $($after),*>;
        }
    };
}
for_each!(mark, mark);

/// Turns axes, as the user wrote them, into a mask.
pub trait Pick<S, Witness> {
    type Mask;
}

/// The mask of one position.
pub trait ToMask {
    type Mask;
}

impl<const POSITION: i8> ToMask for Axis<POSITION>
where
    Mask: Mark<Self>,
{
    type Mask = <Mask as Mark<Self>>::Out;
}

impl<S: HasAxis<Self, Position: ToMask>, const POSITION: i8> Pick<S, ()> for Axis<POSITION> {
    type Mask = <S::Position as ToMask>::Mask;
}

impl<S: HasAxis<Name, Witness>, Name: Dim, Witness: ToMask> Pick<S, Witness> for Name {
    type Mask = Witness::Mask;
}

/// As in PyTorch, a scalar can be reduced over its "last axis". Code over any `S: Shape` needs it.
impl Pick<(), ()> for Axis<-1> {
    type Mask = Mask;
}

impl<S> Pick<S, ()> for () {
    type Mask = Mask;
}

/// [`Pick`] for a tuple of axes, with a witness for each.
pub trait PickEach<S, Witnesses> {
    type Mask;
}

/// Whether an axis, or one in a tuple of them, is a name. A tuple of positions has the witness `()`, so that a
/// bound needs none.
pub trait HasName {
    type Or<Other: Condition>: Condition;
}

impl<const POSITION: i8> HasName for Axis<POSITION> {
    type Or<Other: Condition> = Other;
}

impl<Name: Dim> HasName for Name {
    type Or<Other: Condition> = Yes;
}

macro_rules! pick_several {
    (@has_name) => { No };
    (@has_name $axis:ident $($rest:ident)*) => { $axis::Or<pick_several!(@has_name $($rest)*)> };
    (@unit $_axis:ident) => { () };
    ([$($axis:ident $witness:ident $position:ident $before:ident $after:ident),*] $first:ident $last:ident) => {
        impl<S, $first, $($axis, $witness, $position, $after),*> PickEach<S, ($($witness,)*)> for ($($axis,)*)
        where
            (): Pick<S, (), Mask = $first>,
            $(S: HasAxis<$axis, $witness, Position = $position>, $before: Mark<$position, Out = $after>,)*
        {
            type Mask = $last;
        }

        impl<S, $($axis: HasName, $witness,)* AxisMask> Pick<S, ($($witness,)*)> for ($($axis,)*)
        where
            pick_several!(@has_name $($axis)*): Same<Yes>,
            Self: PickEach<S, ($($witness,)*), Mask = AxisMask>,
        {
            type Mask = AxisMask;
        }

        impl<S, $($axis,)* AxisMask> Pick<S, ()> for ($($axis,)*)
        where
            Self: PickEach<S, ($(pick_several!(@unit $axis),)*), Mask = AxisMask>,
        {
            type Mask = AxisMask;
        }
    };
}
for_each!(axis_tuple, pick_several);

/// The result of reducing the shape `S` over the axes of a mask.
///
/// The supertraits state a bound on `S`, which is then checked for each impl instead of at each use.
pub trait Removes<S>:
    Names<S, Given = S> + Names<S, Given: Broadcast<<Self as Removes<S>>::Kept, Out = S>>
{
    const AXES: AxisSet;
    type Reduced: Shape;
    type Kept: Shape + Broadcast<S, Out = S>;
}

macro_rules! removes {
    ($rank:literal [$($dim:ident)*] [$($flag:literal)*] $bits:literal [$($rest:ident)*] [$($kept:ident)*]) => {
        impl<$($dim: Dim),*> Removes<($($dim,)*)> for Mask<$($flag),*> {
            const AXES: AxisSet = AxisSet($bits);
            type Reduced = ($($rest,)*);
            type Kept = ($($kept,)*);
        }
    };
}
for_each!(axis_set, removes);
