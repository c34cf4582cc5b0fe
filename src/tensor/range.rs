//! Slicing by Rust's ranges, whose negative bounds count from the end.

use super::view::Viewable;
use crate::error::{ErrorKind, ShapeError};
use crate::layout::{Position, SizeRule, View};
use crate::shape::rules::{AxisOf, AxisParts};
use crate::shape::{Dim, NamedSizes, Shape, op};
use core::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

/// `usize`, `isize`, `i32` or `i64`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an index",
    label = "use `usize`, `isize`, `i32` or `i64`"
)]
pub trait AxisIndex: Copy {
    #[doc(hidden)]
    fn to_i128(self) -> i128;
}

macro_rules! indices {
    ($($index:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl AxisIndex for $index {
            #[inline(always)]
            fn to_i128(self) -> i128 {
                self as i128
            }
        }
    )*};
}
indices!(usize, isize, i32, i64);

/// The position `increment` elements after `index`. It saturates, as no axis is that long.
#[inline(always)]
pub(super) fn to_position(index: impl AxisIndex, increment: i128) -> Position {
    let index = index.to_i128();
    Position {
        offset: usize::try_from((index + increment).abs()).unwrap_or(usize::MAX),
        is_from_end: index < 0,
    }
}

/// `a..b`, `a..=b`, `a..`, `..b`, `..=b` or `..`, of an [`AxisIndex`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a range of indices",
    label = "write `a..b`, `a..=b`, `a..`, `..b` or `..`",
    note = "to keep one index and drop the axis, use `select`"
)]
pub trait AxisRange<D> {
    /// What the dim `D` becomes: under `..` itself, and otherwise [`Dim::Resized`].
    type Out: Dim;

    #[doc(hidden)]
    fn ends(self) -> [Position; 2];
}

#[diagnostic::do_not_recommend]
impl<D: Dim> AxisRange<D> for RangeFull {
    type Out = D;

    #[inline(always)]
    fn ends(self) -> [Position; 2] {
        [Position::START, Position::END]
    }
}

macro_rules! ranges {
    ($($kind:ident: |$range:ident| $ends:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<D: Dim, I: AxisIndex> AxisRange<D> for $kind<I> {
            type Out = D::Resized;

            #[inline(always)]
            fn ends(self) -> [Position; 2] {
                let $range = self;
                $ends
            }
        }
    )*};
}

ranges! {
    Range: |range| [to_position(range.start, 0), to_position(range.end, 0)];
    RangeInclusive: |range| [to_position(*range.start(), 0), to_position(*range.end(), 1)];
    RangeFrom: |range| [to_position(range.start, 0), Position::END];
    RangeTo: |range| [Position::START, to_position(range.end, 0)];
    RangeToInclusive: |range| [Position::START, to_position(range.end, 1)];
}

/// Views of a range of one axis. [`slice!`](crate::slice) takes one for each axis.
pub trait RangeOps<S: Shape, R, Len: Dim, W, O>: Viewable<S> {
    /// Keeps a range of an axis. A named run-time dim keeps its name, and any other becomes `Dyn`.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1, 2, 3, 4].slice_range::<Axis<0>>(-3..), [2, 3, 4]);
    /// ```
    ///
    /// # Panics
    ///
    /// If a bound is outside the axis, or the start exceeds the end. It is never clamped.
    #[inline(always)]
    #[track_caller]
    fn slice_range<Ax: AxisOf<S, W, op::slice, With<Len> = O>>(self, range: R) -> Self::With<O>
    where
        W: AxisParts<S, Ax, op::slice>,
        R: AxisRange<W::Dim, Out = Len>,
        O: Shape,
    {
        apply_range(self, Ax::INDEX, range.ends(), 1)
    }
}

impl<S: Shape, R, Len: Dim, W, O, V: Viewable<S>> RangeOps<S, R, Len, W, O> for V {}

/// Every `step`th index between two positions. A negative `step` starts at the last one.
#[inline(always)]
#[track_caller]
pub(super) fn apply_range<S: Shape, O: Shape, V: Viewable<S>>(
    x: V,
    axis: usize,
    ends: [Position; 2],
    step: isize,
) -> V::With<O> {
    match make_range_view(x.source()[axis], axis, ends, step) {
        Some(view) => x.reindex_by("slice", &view, SizeRule::Range(ends)),
        None => {
            let error = make_range_error(S::named(x.source()), axis, ends, step);
            x.fail(error)
        }
    }
}

#[inline(always)]
pub(super) const fn make_range_view(
    size: usize,
    axis: usize,
    [start, end]: [Position; 2],
    step: isize,
) -> Option<View> {
    match (start.resolve(size), end.resolve(size)) {
        (Some(start), Some(end)) if start <= end && step != 0 => Some(View::Slice {
            axis,
            start: if step < 0 {
                end.saturating_sub(1)
            } else {
                start
            },
            len: (end - start).div_ceil(step.unsigned_abs()),
            step,
        }),
        _ => None,
    }
}

#[cold]
fn make_range_error(x: NamedSizes, axis: usize, ends: [Position; 2], step: isize) -> ShapeError {
    if step == 0 {
        return ShapeError::with_kind(
            ErrorKind::InvalidArgument,
            format_args!("slice: the step must not be 0"),
        );
    }
    let [start, end] = ends.map(|position| position.to_signed(x.sizes[axis]));
    ShapeError::with_kind(
        ErrorKind::IndexOutOfBounds,
        format_args!("slice: {x} has no range {start}..{end} on {}", x.axis(axis)),
    )
}

/// Removes an axis by fixing its index.
#[inline(always)]
#[track_caller]
pub(super) fn apply_index<S: Shape, O: Shape, V: Viewable<S>>(
    x: V,
    axis: usize,
    position: Position,
) -> V::With<O> {
    let size = x.source()[axis];
    match position.resolve(size) {
        Some(index) if index < size => x.reindex_by(
            "slice",
            &View::Select { axis, index },
            SizeRule::Index(position),
        ),
        _ => {
            let error = make_index_error(S::named(x.source()), axis, position);
            x.fail(error)
        }
    }
}

#[cold]
fn make_index_error(x: NamedSizes, axis: usize, position: Position) -> ShapeError {
    let index = position.to_signed(x.sizes[axis]);
    ShapeError::with_kind(
        ErrorKind::IndexOutOfBounds,
        format_args!("slice: {x} has no index {index} on {}", x.axis(axis)),
    )
}
