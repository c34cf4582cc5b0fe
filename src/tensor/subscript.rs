//! `slice!`, and the methods that it expands to.
//!
//! A static subscript gives a static dim only if the axis has a concrete static dim. No trait can have another impl
//! for generic dims, so this uses method resolution: rustc tries the inherent methods of [`Slicer`] first, and falls
//! back to those of [`SliceAnyDim`] if the bounds of their impl do not hold.

use super::range::{AxisIndex, AxisRange, apply_index, apply_range, make_range_view, to_position};
use super::view::Viewable;
use crate::layout::{SizeRule, View};
use crate::shape::expansion::StaticPosition;
use crate::shape::rules::{AxisOf, AxisParts, ConcreteDim, HasIndex, HasRange};
use crate::shape::{Dim, Shape, StaticDim, op};
use core::marker::PhantomData;
use core::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

/// NumPy's `x[a:b, i, ...]`, with a subscript for each of the first axes. It takes a tensor or a view, but no view
/// of a temporary.
///
/// | subscript | effect |
/// |---|---|
/// | `2`, `-1` | removes the axis; a negative index counts from the end |
/// | `1..4`, `..=-2`, `..` | keeps a range |
/// | `1..; 2`, `..; -1` | keeps every second index of the range, or reverses it |
/// | `NewAxis` | adds an axis of size 1 |
/// | `...` | skips axes, so that the subscripts after it apply to the last ones |
///
/// On a static dim, literals and constants in braces, as in `..{ HALF }` or `-{ HALF }..`, give a static dim and are
/// checked by the compiler. Otherwise a named run-time dim keeps its name, and any other dim becomes `Dyn`.
///
/// ```
/// # use shapewise::prelude::*;
/// let pose = Matrix::<4, 4>::eye();
/// let (rotation, translation): (Matrix<3, 3>, Vector<3>) = (slice!(pose, ..3, ..3), slice!(pose, ..3, -1));
/// assert_eq!(rotation.matmul(translation), [0.0; 3]);
///
/// let mut x = zeros([3, 4]);
/// slice!(x.view_mut(), 1.., 1..-1).add_assign(5.0);
/// assert_eq!(slice!(x, ..., ..2; -1), [[0.0, 0.0], [5.0, 0.0], [5.0, 0.0]]);
/// ```
///
/// # Panics
///
/// If a subscript that the compiler cannot check is outside its axis, or if a step is 0. It is never clamped.
#[macro_export]
macro_rules! slice {
    ($($input:tt)*) => { $crate::__private::slice!($crate $($input)*) };
}

/// The tensor `V`, and one of its axes. `W` is the witness of that axis, and `D` is its dim.
pub struct Slicer<V, S, Ax, W, D>(V, PhantomData<(S, Ax, W, D)>);

/// Starts the subscript of one axis.
#[allow(missing_docs)]
pub trait SliceAxis<S: Shape, W, D>: Viewable<S> {
    #[inline(always)]
    fn __slice_axis<Ax: AxisOf<S, W, op::slice, Dim = D>>(self) -> Slicer<Self, S, Ax, W, D> {
        Slicer(self, PhantomData)
    }
}

impl<S: Shape, W, D, V: Viewable<S>> SliceAxis<S, W, D> for V {}

/// `slice!(x, ...)`.
#[allow(missing_docs)]
pub trait SliceAll<S: Shape>: Viewable<S> {
    #[inline(always)]
    #[track_caller]
    fn __slice_all(self) -> Self::With<S> {
        let view = View::Reshape(*self.source());
        self.reindex_by("slice", &view, SizeRule::IDENTITY)
    }
}

impl<S: Shape, V: Viewable<S>> SliceAll<S> for V {}

#[inline(always)]
const fn to_step<Step: StaticDim>(is_reversed: bool) -> isize {
    if is_reversed {
        -(Step::SIZE as isize)
    } else {
        Step::SIZE as isize
    }
}

impl<V: Viewable<S>, S: Shape, Ax, W: AxisParts<S, Ax, op::slice>, D: ConcreteDim>
    Slicer<V, S, Ax, W, D>
{
    #[inline(always)]
    #[track_caller]
    pub fn take_static_range<Start: StaticPosition, End: StaticPosition, Step: StaticDim>(
        self,
        is_reversed: bool,
    ) -> V::With<W::With<D::Len>>
    where
        D: HasRange<Start, End, Step>,
    {
        let view = make_range_view(
            D::SIZE,
            W::INDEX,
            [Start::VALUE, End::VALUE],
            to_step::<Step>(is_reversed),
        );
        self.0
            .reindex("slice", &view.expect("`HasRange` checked the range"))
    }

    #[inline(always)]
    #[track_caller]
    pub fn take_static_index<Index: StaticPosition>(self) -> V::With<W::Removed>
    where
        D: HasIndex<Index>,
    {
        apply_index(self.0, W::INDEX, Index::VALUE)
    }
}

/// Static subscripts on a run-time or generic dim.
#[allow(missing_docs)]
pub trait SliceAnyDim<V: Viewable<S>, S: Shape, Resized: Shape, Removed: Shape> {
    #[track_caller]
    fn take_static_range<Start: StaticPosition, End: StaticPosition, Step: StaticDim>(
        self,
        is_reversed: bool,
    ) -> V::With<Resized>;
    #[track_caller]
    fn take_static_index<Index: StaticPosition>(self) -> V::With<Removed>;
}

impl<V: Viewable<S>, S: Shape, Ax, W: AxisParts<S, Ax, op::slice>, D: Dim>
    SliceAnyDim<V, S, W::With<D::Resized>, W::Removed> for Slicer<V, S, Ax, W, D>
{
    #[inline(always)]
    fn take_static_range<Start: StaticPosition, End: StaticPosition, Step: StaticDim>(
        self,
        is_reversed: bool,
    ) -> V::With<W::With<D::Resized>> {
        apply_range(
            self.0,
            W::INDEX,
            [Start::VALUE, End::VALUE],
            to_step::<Step>(is_reversed),
        )
    }

    #[inline(always)]
    fn take_static_index<Index: StaticPosition>(self) -> V::With<W::Removed> {
        apply_index(self.0, W::INDEX, Index::VALUE)
    }
}

impl<V: Viewable<S>, S: Shape, Ax, W: AxisParts<S, Ax, op::slice>, D: Dim> Slicer<V, S, Ax, W, D> {
    /// `..; -1`, which keeps the dim.
    #[inline(always)]
    #[track_caller]
    pub fn reverse(self) -> V::With<S> {
        let view = View::flip(self.0.source(), W::INDEX);
        self.0.reindex_by("slice", &view, SizeRule::Unchanged)
    }

    #[inline(always)]
    #[track_caller]
    pub fn take_subscript<
        I: Subscript<D, Out<W::Whole, W::With<D::Resized>, W::Removed> = O>,
        O: Shape,
    >(
        self,
        subscript: I,
    ) -> V::With<O> {
        subscript.apply(self.0, W::INDEX)
    }

    #[inline(always)]
    #[track_caller]
    pub fn take_steps(
        self,
        range: impl AxisRange<D>,
        step: impl AxisIndex,
    ) -> V::With<W::With<D::Resized>> {
        // Any step beyond the length of the axis keeps one index.
        let step = step
            .to_i128()
            .clamp(-(isize::MAX as i128), isize::MAX as i128) as isize;
        apply_range(self.0, W::INDEX, range.ends(), step)
    }
}

/// An index or a range that is a value.
#[diagnostic::on_unimplemented(
    message = "slice: `{Self}` is not an index or a range of indices",
    label = "use `usize`, `isize`, `i32` or `i64`"
)]
pub trait Subscript<D> {
    /// The result for `..`, for another range, or for an index.
    type Out<Whole, Resized, Removed>;

    #[track_caller]
    fn apply<S: Shape, O: Shape, V: Viewable<S>>(self, x: V, axis: usize) -> V::With<O>;
}

#[diagnostic::do_not_recommend]
impl<D, I: AxisIndex> Subscript<D> for I {
    type Out<Whole, Resized, Removed> = Removed;

    #[inline(always)]
    fn apply<S: Shape, O: Shape, V: Viewable<S>>(self, x: V, axis: usize) -> V::With<O> {
        apply_index(x, axis, to_position(self, 0))
    }
}

macro_rules! range_subscripts {
    ($($kind:ident $(<$index:ident>)? => $out:ident),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<D: Dim $(, $index: AxisIndex)?> Subscript<D> for $kind $(<$index>)? {
            type Out<Whole, Resized, Removed> = $out;

            #[inline(always)]
            fn apply<S: Shape, O: Shape, V: Viewable<S>>(self, x: V, axis: usize) -> V::With<O> {
                apply_range(x, axis, AxisRange::<D>::ends(self), 1)
            }
        }
    )*};
}

range_subscripts! {
    RangeFull => Whole, Range<I> => Resized, RangeInclusive<I> => Resized, RangeFrom<I> => Resized,
    RangeTo<I> => Resized, RangeToInclusive<I> => Resized
}
