//! Rules that count elements.

use super::algebra::ProductExtent;
use super::arithmetic::{BelowLimit, Known, Measure, ToDim, Unknown};
use super::dim::{Dim, Dyn};
use super::equal::{equality, unsuggested};
use super::op;
use super::seal::seal;
use super::splice::Join;
use core::ops::Mul;
use shapewise_macros::{for_each, opaque};
use typenum::U1;

/// Both shapes have the same run-time dims in the same order, and equal products of static sizes.
///
/// `shape![Batch, 768]` reshapes to `shape![Batch, 12, 64]`.
#[diagnostic::on_unimplemented(
    message = "reshape: cannot count the elements of `{Self}` and `{Target}` here",
    label = "a dim is generic, or is above 4096 and not written with `dim!` or `shape!`",
    note = "for generic dims, add the bound `{Self}: ReshapeTo<{Target}>`, or use `reshape_dyn`"
)]
pub trait ReshapeTo<Target> {
    seal!(trait);
}

impl<Source, Target, Unchecked, Count, TargetCount, Names, TargetNames, Next> ReshapeTo<Target>
    for Source
where
    Source: ReportCountable<Target, Unchecked>,
    Source: Countable<
            Target,
            Count = Unchecked,
            TargetCount = TargetCount,
            Names = Names,
            TargetNames = TargetNames,
        >,
    Unchecked: BelowLimit<op::reshape, Source, Dim = Count>,
    Names: SameRuntimeDims<TargetNames, Source, Target, Then<Count> = Next>,
    Next: SameCount<TargetCount, Source, Target>,
{
    seal!();
}

unsuggested! {
    #[diagnostic::on_unimplemented(
        message = "reshape: cannot count the elements of `{Self}` and `{Target}` here",
        label = "a dim is generic, or is above 4096 and not written with `dim!` or `shape!`",
        note = "for generic dims, add the bound `{Self}: ReshapeTo<{Target}>`, or use `reshape_dyn`"
    )]
    /// Both sides of a reshape are concrete, so their elements can be counted.
    Countable<Target> {
        /// The product of the source's static sizes.
        type Count;
        /// The product of the target's static sizes.
        type TargetCount;
        /// The source's run-time dims.
        type Names;
        /// The target's run-time dims.
        type TargetNames;
    }
    ReportCountable
}

#[opaque]
impl<Source: Volume, Target: Volume> Countable<Target> for Source
where
    Known<Source::Static>: ToDim,
    Known<Target::Static>: ToDim,
{
    type Count = <Known<Source::Static> as ToDim>::Out;
    type TargetCount = <Known<Target::Static> as ToDim>::Out;
    type Names = <Source as Volume>::Names;
    type TargetNames = Target::Names;
}

equality! {
    /// A reshape keeps the number of elements.
    #[diagnostic::on_unimplemented(
        message = "reshape: cannot turn `{Self}` elements into `{Other}` elements",
        label = "from `{Source}` to `{Target}`"
    )]
    SameCount<Other, Source, Target>
}

equality! {
    /// A reshape keeps the run-time dims and their order.
    #[diagnostic::on_unimplemented(
        message = "reshape: `{Source}` and `{Target}` do not have the same run-time dims in order",
        label = "reorder them with `transpose`; regroup them with `merge`, `unflatten` or `reshape_dyn`"
    )]
    SameRuntimeDims<Other, Source, Target>
}

/// The product of a tuple of dims, as `dim![A * B]` writes it: `(Size<4>, Size<5>)` gives `Size<20>`.
#[diagnostic::on_unimplemented(
    message = "cannot multiply the sizes `{Self}` here",
    label = "a dim is generic, or is above 4096 and not written with `dim!` or `shape!`, or the product reaches 10^12",
    note = "`reshape_dyn` computes the size at run time"
)]
pub trait Flatten {
    /// The product.
    type Out: Dim;
    seal!(trait);
}

#[opaque]
impl<Dims: Volume<Total: ProductExtent<Dims, Out = Out>>, Out: Dim> Flatten for Dims {
    type Out = Out;
    seal!();
}

/// Partitions a tuple of dims into the product of the static sizes and the run-time dims.
pub trait Volume {
    /// A typenum.
    type Static;
    /// A tuple.
    type Names;
    /// `Known` if there are no run-time dims.
    type Total;
}

impl Volume for () {
    type Static = U1;
    type Names = ();
    type Total = Known<U1>;
}

/// Prepends a dim, given as its extent, to the [`Volume`] of `Rest`.
pub trait Prepend<Rest> {
    type Static;
    type Names;
    type Total;
}

impl<Number: Mul<Rest::Static>, Rest: Volume<Total: Replace>> Prepend<Rest> for Known<Number> {
    type Static = Number::Output;
    type Names = Rest::Names;
    type Total = <Rest::Total as Replace>::With<Number::Output>;
}

impl<D, Rest: Volume> Prepend<Rest> for Unknown<D>
where
    (D,): Join<Rest::Names>,
{
    type Static = Rest::Static;
    type Names = <(D,) as Join<Rest::Names>>::Out;
    type Total = Unknown<Dyn>;
}

/// Replaces the number of a `Known` extent. An `Unknown` extent is unchanged.
pub trait Replace {
    type With<Number>;
}

impl<Old> Replace for Known<Old> {
    type With<Number> = Known<Number>;
}

impl<D> Replace for Unknown<D> {
    type With<Number> = Self;
}

/// The [`Volume`] of one dim, given as its extent. typenum is slow to multiply by 1.
pub trait Single {
    type Static;
    type Names;
}

impl<Number> Single for Known<Number> {
    type Static = Number;
    type Names = ();
}

impl<D> Single for Unknown<D> {
    type Static = U1;
    type Names = (D,);
}

impl<D: Measure<Extent = Extent>, Extent: Single> Volume for (D,) {
    type Static = Extent::Static;
    type Names = Extent::Names;
    type Total = Extent;
}

macro_rules! volume {
    (0 []) => {};
    (1 $_dims:tt) => {};
    ($rank:literal [$first:ident 0 $(, $rest:ident $_index:tt)*]) => {
        impl<$first: Measure<Extent = Extent>, $($rest,)* Extent: Prepend<($($rest,)*)>> Volume for ($first, $($rest,)*) {
            type Static = Extent::Static;
            type Names = Extent::Names;
            type Total = Extent::Total;
        }
    };
}
for_each!(rank, volume);
