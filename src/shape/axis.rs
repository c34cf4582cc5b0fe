//! Choosing one axis: by position, by position from the end, or by name.

use super::broadcast::Broadcast;
use super::computed::{DimProduct, DimSum};
use super::condition::{Choose, No, Yes};
use super::dim::{Dim, Dyn};
use super::equal::Names;
use super::locate::{AxisInfo, AxisWitness, Found, Locate, SameAxis};
use super::reduce::{Kept, Reduced};
use super::seal::seal;
use super::splice::WithinRank;
use super::tuple::Shape;
use shapewise_macros::{for_each, opaque};

/// An axis by position. `Axis<-1>` is the last.
///
/// ```
/// # use shapewise::prelude::*;
/// assert_eq!(tensor![[1.0, 2.0], [3.0, 4.0]].sum::<Axis<-1>>(), [3.0, 7.0]);
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Axis<const POSITION: i8>;

macro_rules! tuples_of_positions {
    ($($alias:ident<$($position:ident),*>)*) => {$(
        #[doc = concat!("Several axes by position: a tuple of [`Axis`].")]
        pub type $alias<$(const $position: i8),*> = ($(Axis<$position>,)*);
    )*};
}
tuples_of_positions! {
    Axes2<A, B> Axes3<A, B, C> Axes4<A, B, C, D> Axes5<A, B, C, D, E> Axes6<A, B, C, D, E, F>
}

/// An [`Axis`] or a tuple of them: axes that need no search by name.
pub trait Axes {
    /// The `Witness` argument of [`Permute`](super::rules::Permute) for these axes.
    type Witness;
}

impl<const POSITION: i8> Axes for Axis<POSITION> {
    type Witness = ();
}

macro_rules! axes_of_rank {
    ($rank:literal [$($axis:ident $_index:tt),*]) => {
        impl<$($axis: Axes),*> Axes for ($($axis,)*) {
            type Witness = ($($axis::Witness,)*);
        }
    };
}
for_each!(rank, axes_of_rank);

/// The shape has the axis `Ax`: `shape![2, Seq, 4]` has `Axis<1>`, `Axis<-2>` and `Seq`. A sum or
/// a product has no name of its own, so `Dyn` finds it too.
///
/// It is the one bound that generic code needs for an axis, whatever ops it applies along it:
///
/// ```
/// # use shapewise::prelude::*;
/// fn centre<S: Shape + HasAxis<Ax>, Ax>(x: &Tensor<S>, _: Ax) -> Tensor<S> {
///     (x - x.mean_keepdim::<Ax>()).sort::<Ax>()
/// }
/// assert_eq!(centre(&tensor![[3.0], [1.0]], Axis::<0>), [[-1.0], [1.0]]);
/// ```
///
/// The compiler infers the `Witness`. It is `()` for a position, and for a name it is the position
/// where the name was found. For rank 3 and axis 1, the generator writes impls like this:
///
/// ```text
/// impl<D0: Dim, D1: Dim, D2: Dim> HasAxis<D1, Axis<1>> for (D0, D1, D2) {
///     const INDEX: usize = 1;
///     type Removed = (D0, D2);
///     ..
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "the shape `{Self}` has no such axis",
    label = "it has no `{Ax}`"
)]
pub trait HasAxis<Ax, Witness = ()>:
    Sized
    + Locate<Ax, Witness, AxisInfo = Found<Self, Ax, Witness>>
    + Broadcast<Kept<Self, Ax, Witness>, Out = Self>
    + Names<Witness, Given = Witness>
    + Names<Witness, Given: AxisWitness>
{
    /// The position, from the front.
    const INDEX: usize;
    /// The same, as an [`Axis`].
    type Position;
    /// The dim of the axis.
    type Dim: Dim;
    /// The axes before it.
    type Before: Shape;
    /// The axes after it.
    type After: Shape;
    /// The axis and those after it.
    type Tail: Shape;
    /// The shape without the axis.
    type Removed: Shape + Broadcast<Reduced<Self, Ax, Witness>, Out = Self::Removed>;
    /// The shape with another dim on the axis. Ops can take the same position of it.
    type With<New: Dim>: Shape<DropLast = Choose<Self::IsLastAxis, Reduced<Self, Ax, Witness>, Self::Front<New>>>
        + HasAxis<
            SameAxis<Self, Ax, Witness>,
            (),
            Dim = New,
            Removed = Self::Removed,
            Reduced = Reduced<Self, Ax, Witness>,
        >;
    /// The shape with one dim in place of the `Tail`.
    type WithTail<New: Dim>: Shape;
    /// `With<New>` without its last axis.
    #[doc(hidden)]
    type Front<New: Dim>: Shape;
    seal!(trait);
}

macro_rules! has_axis {
    (@is_last) => { Yes };
    (@is_last $($after:ident)+) => { No };
    ($before:tt $dim:ident $after:tt $index:literal $from_end:literal) => {
        has_axis!(@by Axis<$index>, (), [$dim] $dim, $before $after $index);
        has_axis!(@by Axis<$from_end>, (), [$dim] $dim, $before $after $index);
        has_axis!(@by $dim, Axis<$index>, [$dim] $dim, $before $after $index);
        has_axis!(@by Dyn, Axis<$index>, [A B] DimSum<A, B>, $before $after $index);
        has_axis!(@by Dyn, Axis<$index>, [A B] DimProduct<A, B>, $before $after $index);
    };
    (@by $axis:ty, $witness:ty, [$($operand:ident)*] $dim:ty, [$($before:ident)*] [$($after:ident)*] $index:literal) => {
        #[diagnostic::do_not_recommend]
        impl<$($before: Dim,)* $($operand: Dim,)* $($after: Dim),*> Locate<$axis, $witness> for ($($before,)* $dim, $($after,)*) {
            type IsLastAxis = has_axis!(@is_last $($after)*);
            type AxisDim = $dim;
            type AxesBefore = ($($before,)*);
            type AxesAfter = ($($after,)*);
            type AxisInfo = Found<Self, $axis, $witness>;
        }

        #[diagnostic::do_not_recommend]
        impl<$($before: Dim,)* $($operand: Dim,)* $($after: Dim),*> HasAxis<$axis, $witness> for ($($before,)* $dim, $($after,)*) {
            const INDEX: usize = $index;
            type Position = Axis<$index>;
            type Dim = $dim;
            type Before = ($($before,)*);
            type After = ($($after,)*);
            type Tail = ($dim, $($after,)*);
            type Removed = ($($before,)* $($after,)*);
            type With<New: Dim> = ($($before,)* New, $($after,)*);
            type WithTail<New: Dim> = ($($before,)* New,);
            type Front<New: Dim> = <Self::With<New> as Shape>::DropLast;
            seal!();
        }
    };
}
for_each!(axis, has_axis);

/// With one impl per witness instead of a blanket impl, a name that occurs twice in a shape gives one
/// ambiguity error instead of several.
macro_rules! for_each_witness {
    ($rule:ident) => {
        $rule!(());
        $rule!(Axis<0>);
        $rule!(Axis<1>);
        $rule!(Axis<2>);
        $rule!(Axis<3>);
        $rule!(Axis<4>);
        $rule!(Axis<5>);
    };
}
pub(super) use for_each_witness;

/// [`HasAxis`] in the form that ops require, with the op's name in the error. Write `HasAxis` in bounds.
#[diagnostic::on_unimplemented(
    message = "{Op}: the shape `{S}` has no such axis",
    label = "it has no `{Self}`, or it is generic and needs a `HasAxis` bound"
)]
#[allow(missing_docs, reason = "the items are those of `HasAxis`")]
pub trait AxisOf<S, Witness, Op> {
    const INDEX: usize;
    type Position;
    type Dim: Dim;
    type Before: Shape;
    type After: Shape;
    type Tail: Shape;
    type Removed: Shape;
    type With<New: Dim>: Shape;
    type WithTail<New: Dim>: Shape;
    seal!(trait);
}

macro_rules! axis_of {
    ($witness:ty) => {
        #[opaque]
        impl<Ax, S: Locate<Ax, $witness, AxisInfo = Info>, Info: AxisInfo, Op>
            AxisOf<S, $witness, Op> for Ax
        {
            const INDEX: usize = Info::INDEX;
            type Position = <$witness as AxisWitness>::Position<Ax>;
            type Dim = Info::Dim;
            type Before = Info::Before;
            type After = Info::After;
            type Tail = Info::Tail;
            type Removed = Info::Removed;
            type With<New: Dim> = Info::With<New>;
            type WithTail<New: Dim> = Info::WithTail<New>;
            seal!();
        }
    };
}
for_each_witness!(axis_of);

/// The types of [`AxisOf`], with the witness as `Self`, for the further bounds of an op.
///
/// If the axis is missing, rustc reports a projection such as `Ax::Dim` as a second error. The
/// witness is then never inferred, so a projection from it reports nothing.
#[allow(missing_docs, reason = "the items are those of `HasAxis`")]
pub trait AxisParts<S, Ax, Op> {
    const INDEX: usize;
    /// `S`.
    type Whole;
    type Removed: Shape;
    type With<New: Dim>: Shape;
    type Position;
    type Dim: Dim;
    type Before: Shape;
    type After: Shape;
    type Tail: Shape;
}

impl<Witness, S, Ax: AxisOf<S, Witness, Op>, Op> AxisParts<S, Ax, Op> for Witness {
    const INDEX: usize = Ax::INDEX;
    type Whole = S;
    type Removed = Ax::Removed;
    type With<New: Dim> = Ax::With<New>;
    type Position = Ax::Position;
    type Dim = Ax::Dim;
    type Before = Ax::Before;
    type After = Ax::After;
    type Tail = Ax::Tail;
}

/// The position of the `New` axis in the result: `Axis<-1>` turns `shape![2, 3]` into `shape![2, 3, New]`.
#[diagnostic::on_unimplemented(
    message = "{Op}: the shape `{S}` cannot take a new axis there",
    label = "`{Self}` is outside the result, or the result would have more than six axes"
)]
pub trait NewAxisOf<S, New, Op> {
    /// The position, from the front.
    const INDEX: usize;
    /// The shape with the new axis.
    type Out: Shape;
    /// `()`: a position needs no search.
    type Witness;
    seal!(trait);
}

macro_rules! new_axis {
    ($index:literal $front:tt $back_count:literal $back:tt) => {
        new_axis!(@at $index, $index $front $back);
        new_axis!(@at { -1 - $back_count }, $index $front $back);
    };
    (@at $position:tt, $index:literal [$($front:ident)*] [$($back:ident)*]) => {
        #[opaque]
        impl<$($front,)* $($back,)* New, Op, Out: Shape> NewAxisOf<($($front,)* $($back,)*), New, Op> for Axis<$position>
        where
            ($($front,)* New, $($back,)*): WithinRank<Op, Shape = Out>,
        {
            const INDEX: usize = $index;
            type Out = Out;
            type Witness = ();
            seal!();
        }
    };
}
for_each!(cut, new_axis);
