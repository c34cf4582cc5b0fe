//! Giving the same sizes another type.

use super::arithmetic::{Compute, Known, MayEqual, ToDim};
use super::dim::class::{Constant, Literal, Runtime};
use super::dim::{Dim, HasClass, Size};
use super::equal::{Same, equality};
use super::reshape::Volume;
use super::seal::seal;
use super::tuple::StaticShape;
use generic_array::ArrayLength;
use shapewise_macros::{for_each, opaque};

/// Two dims have equal sizes. If one is a run-time dim, that is checked at run time.
#[diagnostic::on_unimplemented(
    message = "rename: `{Self}` and `{Other}` are not known to have the same size",
    label = "renaming keeps the size; `try_with_shape` checks it at run time"
)]
pub trait SameSize<Other> {
    seal!(trait);
}

#[opaque]
impl<D, Other: HasClass<Class: ConvertsFrom<D, Other>>> SameSize<Other> for D {
    seal!();
}

// These compare by class first, so that a dim converts to itself and to a run-time dim without being measured.
pub trait ConvertsFrom<D, Other> {}
impl<D, Other> ConvertsFrom<D, Other> for Runtime {}
impl<D: MayEqual<Other>, Other> ConvertsFrom<D, Other> for Constant {}
impl<D: HasClass<Class: ConvertsToLiteral<D, Other>>, Other> ConvertsFrom<D, Other> for Literal {}

pub trait ConvertsToLiteral<D, Other> {}
impl<D, Other> ConvertsToLiteral<D, Other> for Runtime {}
impl<D: MayEqual<Other>, Other> ConvertsToLiteral<D, Other> for Constant {}
impl<D: Same<Other>, Other> ConvertsToLiteral<D, Other> for Literal {}

/// Two shapes have one rank, and [`SameSize`] holds on each axis.
#[diagnostic::on_unimplemented(
    message = "with_shape: `{Self}` is not known to have the sizes of `{Other}`",
    label = "the rank or a size differs, or a generic dim becomes a static one",
    note = "use `transpose` to reorder axes, `reshape` to regroup them, and `try_with_shape` for generic dims"
)]
pub trait SameSizes<Other> {
    seal!(trait);
}

macro_rules! same_sizes {
    ($_left:tt $_right:tt [] [$($from:ident $to:ident),*]) => {
        #[diagnostic::do_not_recommend]
        impl<$($from: SameSize<$to>, $to),*> SameSizes<($($to,)*)> for ($($from,)*) {
            seal!();
        }
    };
    ($($_unequal_ranks:tt)*) => {};
}
for_each!(rank_pair, same_sizes);

/// The canonical dim for the length of an array: `One` for `Size<1>`, and otherwise `Self`.
#[diagnostic::on_unimplemented(
    message = "cannot infer a dim from an array of length `{Self}`",
    label = "the length is generic or above 4096",
    note = "pass a slice instead, as in `Tensor::from_slice(shape, &array)`"
)]
pub trait ArrayLen {
    /// The dim.
    type Dim: Dim;
}

#[opaque]
impl<Out: Dim, const N: usize> ArrayLen for Size<N>
where
    Self: Compute<Out = Out>,
{
    type Dim = Out;
}

/// A static shape, with its number of elements as the length of a `GenericArray`.
#[diagnostic::on_unimplemented(
    message = "from_flat and to_flat cannot count the elements of `{Self}` here",
    label = "a dim is generic or known only at run time; `from_slice` and `to_vec` take any shape"
)]
pub trait ElementCount: StaticShape {
    /// The count, as a typenum.
    type Len: ArrayLength + FlatLen;
}

#[opaque]
impl<S: StaticShape + Volume<Static: ArrayLength + FlatLen>> ElementCount for S {
    type Len = S::Static;
}

/// The length of a `GenericArray` as a dim, so that errors show it in decimal.
pub trait FlatLen {
    /// The dim.
    type Dim;
}

impl<Number> FlatLen for Number
where
    Known<Number>: ToDim,
{
    type Dim = <Known<Number> as ToDim>::Out;
}

equality! {
    /// A flat array has as many elements as the shape that it fills.
    #[diagnostic::on_unimplemented(
        message = "from_flat: the array has `{Self}` elements, but the shape `{S}` has `{Other}`",
        label = "wrong length"
    )]
    SameLength<Other, S>
}

/// A list of `Self` tensors can have the dim `New`: [`SameSize`], which for a slice needs no bound.
#[diagnostic::on_unimplemented(
    message = "stack: `{Self}` tensors are not known to make an axis of size `{New}`",
    label = "the dim must be the length of the array"
)]
pub trait StacksInto<New> {}

#[opaque]
impl<Len: HasClass<Class: ConvertsFrom<New, Len>>, New> StacksInto<New> for Len {}
