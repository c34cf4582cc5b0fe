//! Shapes: tuples of dims.

use super::axis::Axis;
use super::broadcast::Broadcast;
use super::condition::Yes;
use super::dim::{Dim, Dyn, Nested, One, StaticDim};
use super::factor_sizes::{FactorSizes, FactorTable};
use super::locate::Locate;
use super::named::{DimInfo, NamedSizes};
use super::reduce::ReduceShape;
use super::seal::seal;
use super::splice::EndsWith;
use crate::layout::{Layout, Sizes};
use core::fmt::Debug;
use core::hash::Hash;
use shapewise_macros::for_each;

/// A tuple of up to six [`Dim`]s.
///
/// The supertraits are what generic code gets without a bound: a shape broadcasts with itself,
/// with a scalar, with its last axis and with its keepdim form, and every op takes `Axis<-1>`.
///
/// ```
/// # use shapewise::prelude::*;
/// fn centre<S: Shape>(x: &Tensor<S>) -> Tensor<S> {
///     x - x.mean_keepdim::<Axis<-1>>()
/// }
/// assert_eq!(centre(&tensor![[1.0, 3.0]]), [[-1.0, 1.0]]);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a shape",
    label = "a shape is a tuple of up to six dims",
    note = "write `shape![2, 3]`, or add the bound `{Self}: Shape`"
)]
pub trait Shape: Copy
    + Debug
    + Eq
    + Hash
    + Send
    + Sync
    + 'static
    + IntoShape<Shape = Self>
    + Broadcast<Self, Out = Self>
    + Broadcast<(), Out = Self>
    + Broadcast<<Self as Shape>::KeepLast, Out = Self>
    + Broadcast<<Self as Shape>::Row, Out = Self>
    + Locate<
        Axis<-1>,
        (),
        IsLastAxis = Yes,
        AxisDim = <Self as Shape>::Last,
        AxesBefore = <Self as Shape>::DropLast,
        AxesAfter = (),
    >
    + EndsWith<<Self as Shape>::Row>
    + ReduceShape<Axis<-1>, (), Reduced = <Self as Shape>::DropLast, Kept = <Self as Shape>::KeepLast>
{
    /// The dim of the last axis, or [`One`] for a scalar.
    type Last: Dim;
    /// The last axis alone: the shape of a bias.
    type Row: Shape;
    /// All axes but the last.
    type DropLast: Shape;
    /// The shape with [`One`] as its last axis.
    type KeepLast: Shape<DropLast = Self::DropLast> + Broadcast<Self, Out = Self>;
    /// The shape of the same rank whose dims are all [`Dyn`].
    type Dynamic: Shape;
    /// `[usize; RANK]`.
    type Index: Copy + Debug + Default + AsRef<[usize]> + AsMut<[usize]>;
    /// Nested arrays, outermost axis first.
    type Array<T: Copy + Send + Sync>: Copy + Send + Sync;

    #[doc(hidden)]
    type FactorTable: FactorTable;

    /// The number of axes.
    const RANK: usize = Self::DIMS.len();
    /// Whether the type fixes every size.
    const IS_STATIC: bool = DimInfo::all_static(Self::DIMS);

    #[doc(hidden)]
    const DIMS: &'static [DimInfo];
    #[doc(hidden)]
    const HAS_PRODUCT: bool = Self::FactorTable::HAS_PRODUCT;
    /// The static sizes, with 1 for each run-time dim.
    #[doc(hidden)]
    const SIZES: Sizes = DimInfo::sizes(Self::DIMS);
    #[doc(hidden)]
    const LAYOUT: Layout = Layout::dense(&Self::SIZES);
    seal!(trait);

    /// The size of each axis.
    fn sizes(&self) -> Sizes;

    /// The shape with these sizes, or `None` if the rank or a static size differs.
    fn from_sizes(sizes: &[usize]) -> Option<Self>;

    #[doc(hidden)]
    fn write_factor_sizes(&self, table: &mut [FactorSizes]);
    #[doc(hidden)]
    fn with_factor_sizes(self, table: &[FactorSizes]) -> Self;

    #[doc(hidden)]
    #[inline(always)]
    fn named(sizes: &Sizes) -> NamedSizes<'_> {
        NamedSizes {
            sizes,
            dims: Self::DIMS,
        }
    }

    #[doc(hidden)]
    fn splat<T: Copy + Send + Sync>(value: T) -> Self::Array<T>;
    #[doc(hidden)]
    fn flat<T: Copy + Send + Sync>(array: &Self::Array<T>) -> &[T];
    #[doc(hidden)]
    fn flat_mut<T: Copy + Send + Sync>(array: &mut Self::Array<T>) -> &mut [T];
}

/// A shape whose sizes are all part of its type.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has a size that is not known at compile time",
    label = "this needs a static shape",
    note = "pass the sizes to the `_of` form, as in `Tensor::<shape![Batch, Hidden]>::zeros_of((Batch(8), Hidden))`"
)]
pub trait StaticShape: Shape + Default {}

/// A shape as a value: a tuple of dims, or `[usize; N]` for `N` unnamed run-time dims.
///
/// ```
/// # use shapewise::prelude::*;
/// assert_eq!(zeros([2, 3]).shape(), (Dyn(2), Dyn(3)));
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a shape",
    label = "pass a tuple of up to six dims, or an array of sizes",
    note = "write `(Batch(8), Size::<3>)`, `(Hidden,)` or `[8, 3]`"
)]
pub trait IntoShape {
    /// The tuple of dims.
    type Shape: Shape;
    /// Converts to that tuple.
    fn into_shape(self) -> Self::Shape;
}

/// `nest!(Array, T, D0 D1)` is `D0::Array<D1::Array<T>>`; the other arms build and flatten one.
macro_rules! nest {
    ($kind:ident, $inner:tt,) => { $inner };
    (Array, $t:tt, $dim:ident $($rest:ident)*) => { <$dim as Nested>::Array<nest!(Array, $t, $($rest)*)> };
    (FactorTable, $rest_table:tt, $dim:ident $($rest:ident)*) => { $dim::WithFactorTable<nest!(FactorTable, $rest_table, $($rest)*)> };
    (splat, $value:tt, $dim:ident $($rest:ident)*) => { $dim::splat(nest!(splat, $value, $($rest)*)) };
    ($flat:ident, $arrays:tt, $dim:ident $($rest:ident)*) => { nest!($flat, { $dim::$flat($arrays) }, $($rest)*) };
}

/// Expands to `$with`. Inside a repetition over `$_dim`, it repeats `$with` once per dim.
macro_rules! repeat {
    ($_dim:ident, $with:tt) => {
        $with
    };
}

/// The associated types that depend on the last axis.
macro_rules! last_axis {
    ([]) => {
        type Last = One;
        type Row = ();
        type DropLast = ();
        type KeepLast = ();
    };
    ([$($front:ident)*] $last:ident) => {
        type Last = $last;
        type Row = ($last,);
        type DropLast = ($($front,)*);
        type KeepLast = ($($front,)* One,);
    };
    ([$($front:ident)*] $next:ident $($rest:ident)+) => { last_axis!([$($front)* $next] $($rest)+); };
}

macro_rules! shape_of_rank {
    ($rank:literal [$($dim:ident $axis:tt),*]) => {
        #[diagnostic::do_not_recommend]
        #[allow(unused_braces)]
        impl<$($dim: Dim),*> Shape for ($($dim,)*) {
            last_axis!([] $($dim)*);
            type Dynamic = ($(repeat!($dim, Dyn),)*);
            type Index = [usize; $rank];
            type Array<T: Copy + Send + Sync> = nest!(Array, T, $($dim)*);

            type FactorTable = nest!(FactorTable, (), $($dim)*);

            const DIMS: &'static [DimInfo] = &[$($dim::INFO),*];
            seal!();

            fn write_factor_sizes(&self, _table: &mut [FactorSizes]) {
                $(_table[$axis] = self.$axis.get_factor_sizes();)*
            }

            #[allow(clippy::unused_unit)]
            fn with_factor_sizes(self, _table: &[FactorSizes]) -> Self {
                ($(self.$axis.with_factor_sizes(_table[$axis]),)*)
            }

            #[inline]
            fn sizes(&self) -> Sizes {
                Sizes::new(&[$($dim::STATIC.unwrap_or(self.$axis.size())),*])
            }

            #[inline]
            fn from_sizes(sizes: &[usize]) -> Option<Self> {
                let _sizes: &[usize; $rank] = sizes.try_into().ok()?;
                Some(($($dim::from_size(_sizes[$axis])?,)*))
            }

            #[inline(always)]
            fn splat<T: Copy + Send + Sync>(value: T) -> Self::Array<T> {
                nest!(splat, value, $($dim)*)
            }

            #[inline(always)]
            fn flat<T: Copy + Send + Sync>(array: &Self::Array<T>) -> &[T] {
                nest!(flat, { core::slice::from_ref(array) }, $($dim)*)
            }

            #[inline(always)]
            fn flat_mut<T: Copy + Send + Sync>(array: &mut Self::Array<T>) -> &mut [T] {
                nest!(flat_mut, { core::slice::from_mut(array) }, $($dim)*)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($dim: StaticDim),*> StaticShape for ($($dim,)*) {}

        #[diagnostic::do_not_recommend]
        impl<$($dim: Dim),*> IntoShape for ($($dim,)*) {
            type Shape = Self;

            #[inline(always)]
            fn into_shape(self) -> Self {
                self
            }
        }

        #[diagnostic::do_not_recommend]
        impl IntoShape for [usize; $rank] {
            type Shape = ($(repeat!($dim, Dyn),)*);

            #[inline]
            #[allow(clippy::unused_unit)]
            fn into_shape(self) -> Self::Shape {
                ($(Dyn(self[$axis]),)*)
            }
        }
    };
}
for_each!(rank, shape_of_rank);
