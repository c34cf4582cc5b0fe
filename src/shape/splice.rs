//! Cutting and joining tuples of dims.

use super::dim::Dim;
use super::tuple::Shape;
use shapewise_macros::{for_each, opaque};

/// The dims of `Self`, then those of `Other`: `(A,)` and `(B, C)` give `(A, B, C)`.
pub trait Join<Other> {
    /// The longer tuple. It may be too long for a shape.
    type Out;
}

macro_rules! join {
    ([$($left:ident)*] [$($right:ident)*] $($_pairing:tt)*) => {
        #[diagnostic::do_not_recommend]
        impl<$($left,)* $($right),*> Join<($($right,)*)> for ($($left,)*) {
            type Out = ($($left,)* $($right,)*);
        }
    };
}
for_each!(rank_pair, join);

/// A tuple of at most six dims.
#[diagnostic::on_unimplemented(
    message = "{Op}: the result `{Self}` has more than six axes",
    label = "too many axes"
)]
pub trait WithinRank<Op> {
    /// `Self`.
    type Shape: Shape;
}

#[opaque]
impl<S: Shape, Op> WithinRank<Op> for S {
    type Shape = S;
}

/// The shape made of `Self`, `Middle` and `After`.
#[diagnostic::on_unimplemented(
    message = "{Op}: the rank of the result is not known here",
    label = "a shape is generic; write it as a tuple of generic dims"
)]
pub trait Splice<Middle, After, Op> {
    /// The joined shape.
    type Out: Shape;
}

impl<Before, Middle, After, Op, Long, Front, All, Out: Shape> Splice<Middle, After, Op> for Before
where
    Before: Join<Middle, Out = Long>,
    Long: WithinRank<Op, Shape = Front>,
    Front: Join<After, Out = All>,
    All: WithinRank<Op, Shape = Out>,
{
    type Out = Out;
}

/// The last axes of this shape are `Suffix`.
pub trait EndsWith<Suffix> {}

/// [`EndsWith`] in the form that ops require, with the op's name in the error.
#[diagnostic::on_unimplemented(
    message = "{Op}: the shape `{S}` does not end in `{Self}`",
    label = "the weights must have the shape of the last axes"
)]
pub trait SuffixOf<S, Op> {}

#[opaque]
impl<Suffix, S: EndsWith<Suffix>, Op> SuffixOf<S, Op> for Suffix {}

/// A shape cut after its first `COUNT` axes.
pub trait CutFront<const COUNT: usize> {
    /// The first `COUNT` axes.
    type Front: Shape;
    /// The others.
    type Rest: Shape;
}

/// A shape cut before its last `COUNT` axes.
pub trait CutBack<const COUNT: usize> {
    /// The others.
    type Rest: Shape;
    /// The last `COUNT` axes.
    type Back: Shape;
}

macro_rules! cut {
    ($front_count:literal [$($front:ident)*] $back_count:literal [$($back:ident)*]) => {
        #[diagnostic::do_not_recommend]
        impl<$($front: Dim,)* $($back: Dim),*> CutFront<$front_count> for ($($front,)* $($back,)*) {
            type Front = ($($front,)*);
            type Rest = ($($back,)*);
        }

        #[diagnostic::do_not_recommend]
        impl<$($front: Dim,)* $($back: Dim),*> CutBack<$back_count> for ($($front,)* $($back,)*) {
            type Rest = ($($front,)*);
            type Back = ($($back,)*);
        }

        #[diagnostic::do_not_recommend]
        impl<$($front,)* $($back),*> EndsWith<($($back,)*)> for ($($front,)* $($back,)*) {}
    };
}
for_each!(cut, cut);
