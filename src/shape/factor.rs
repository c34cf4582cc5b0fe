//! Splitting one axis into factors, and merging them again.

use super::arithmetic::{Compute, DividedBy, Known, MayEqual, Measure, Modulo, Times, Unknown};
use super::axis::AxisOf;
use super::computed::DimProduct;
use super::convert::SameSize;
use super::dim::{Dim, Size};
use super::op;
use super::reshape::Flatten;
use super::seal::seal;
use super::splice::{CutFront, Splice};
use super::tuple::Shape;
use shapewise_macros::{for_each, opaque};

/// The dim is `A` times `B`. If one of the three is a run-time dim, that is checked at run time.
#[diagnostic::on_unimplemented(
    message = "split or merge: `{Self}` is not `{A}` times `{B}`",
    label = "the sizes do not multiply, or a dim is generic"
)]
pub trait ProductOf<A, B>: Dim {
    seal!(trait);
}

#[opaque]
impl<Whole: Dim, A, B> ProductOf<A, B> for Whole
where
    Times<A, B>: MayEqual<Whole>,
{
    seal!();
}

/// [`ProductOf`], where the sizes of the factors are known: one is static, or the dim is their product. It is the one bound that
/// generic attention needs.
///
/// ```
/// # use shapewise::prelude::*;
/// fn heads<E: Factors<H, D>, H: Dim, D: Dim>(x: &Tensor<(E,)>) -> Tensor<(H, D)> {
///     x.split::<E, H, D>()
/// }
/// let split: Tensor<shape![2, 2]> = heads(&tensor![1.0, 2.0, 3.0, 4.0]);
/// assert_eq!(split, [[1.0, 2.0], [3.0, 4.0]]);
/// ```
#[diagnostic::on_unimplemented(
    message = "split: `{Self}` does not divide into `{A}` times `{B}`",
    label = "the sizes must multiply; two run-time factors need `unflatten`, unless the dim is their product"
)]
pub trait Factors<A, B>: ProductOf<A, B> {}

#[opaque]
impl<Whole: ProductOf<A, B>, A: Measure, B: Measure> Factors<A, B> for Whole where
    (A::Extent, B::Extent): Separable<Whole>
{
}

pub trait Separable<Whole> {}
impl<Whole, Number, Other> Separable<Whole> for (Known<Number>, Other) {}
impl<Whole, D, Number> Separable<Whole> for (Unknown<D>, Known<Number>) {}
impl<A, B> Separable<DimProduct<A, B>> for (Unknown<A>, Unknown<B>) {}

/// The dim is a product of `COUNT` factors, of which the last may be a product too.
pub trait HasFactors<const COUNT: usize> {
    /// The factors, as a tuple.
    type Out;
}

macro_rules! has_factors {
    (@product $last:ident) => { $last };
    (@product $first:ident $($rest:ident)+) => { DimProduct<$first, has_factors!(@product $($rest)+)> };
    (0 []) => {};
    (1 $($_dims:tt)*) => {};
    ($count:literal [$($dim:ident $_index:tt),*]) => {
        #[diagnostic::do_not_recommend]
        impl<$($dim),*> HasFactors<$count> for has_factors!(@product $($dim)*) {
            type Out = ($($dim,)*);
        }
    };
}
for_each!(rank, has_factors);

/// The dims of a tuple multiply to `Whole`. For a pair, this is [`ProductOf`].
pub trait MultipliesTo<Whole> {
    seal!(trait);
}

macro_rules! multiplies_to {
    (2 $($_dims:tt)*) => {};
    ($rank:literal [$($dim:ident $_index:tt),*]) => {
        impl<$($dim,)* Whole> MultipliesTo<Whole> for ($($dim,)*)
        where
            Self: Flatten<Out: SameSize<Whole>>,
        {
            seal!();
        }
    };
}
for_each!(rank, multiplies_to);

impl<A, B, Whole: ProductOf<A, B>> MultipliesTo<Whole> for (A, B) {
    seal!();
}

/// The dim is a multiple of the product of a tuple of dims.
pub trait MultipleOf<Parts> {
    /// The quotient.
    type Out: Dim;
    seal!(trait);
}

#[opaque]
impl<Whole, Parts: Flatten<Out = Part>, Part, Out: Dim> MultipleOf<Parts> for Whole
where
    Modulo<Whole, Part>: MayEqual<Size<0>>,
    DividedBy<Whole, Part>: Compute<Out = Out>,
{
    type Out = Out;
    seal!();
}

/// The axis `Ax` of this shape and the next one multiply to the dim `New`, which replaces them:
/// `shape![2, 3, 4]` with `Axis<1>` and `Size<12>` gives `shape![2, 12]`.
pub trait MergeAxes<Ax, New, Witness = ()> {
    /// The merged shape.
    type Out: Shape;
    seal!(trait);
}

impl<S, Ax, New, Witness, Before, First, After, Second, Rest, Out: Shape>
    MergeAxes<Ax, New, Witness> for S
where
    Ax: AxisOf<S, Witness, op::merge, Before = Before, Dim = First, After = After>,
    After: Followed<S, Ax, Next = Second, Rest = Rest>,
    New: ProductOf<First, Second>,
    Before: Splice<(New,), Rest, op::merge, Out = Out>,
{
    type Out = Out;
    seal!();
}

/// `Self`, the axes after `Ax` in the shape `S`, has one to merge with.
#[diagnostic::on_unimplemented(
    message = "merge: the shape `{S}` has no axis after the given one",
    label = "`{Ax}` must be the first of the two axes"
)]
pub trait Followed<S, Ax> {
    /// The axis after `Ax`.
    type Next: Dim;
    /// The axes after that.
    type Rest: Shape;
}

#[opaque]
impl<After: CutFront<1, Front = (Next,)>, Next: Dim, S, Ax> Followed<S, Ax> for After {
    type Next = Next;
    type Rest = <After as CutFront<1>>::Rest;
}
