//! The size of one axis, as a type.

use super::convert::SameSize;
use super::factor_sizes::{FactorSizes, FactorTable};
use super::named::DimInfo;
use core::fmt::Debug;
use core::hash::Hash;

/// The size of one axis: static or known at run time, named or not.
///
/// Write one with [`dim!`](crate::dim) or inside [`shape!`](crate::shape), and declare named ones
/// with [`dims!`](crate::dims). `N: Dim` is the way to be generic over a size.
///
/// ```
/// # use shapewise::prelude::*;
/// dims! { Batch; Hidden = 768 }
/// assert_eq!((Batch(8).size(), Batch::STATIC), (8, None));
/// assert_eq!((Hidden.size(), Hidden::STATIC), (768, Some(768)));
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a dim",
    label = "wrap a number as `Dyn(n)`, declare a name with `dims!`, or bound a parameter by `Dim`"
)]
pub trait Dim:
    Copy
    + Debug
    + Eq
    + Hash
    + Send
    + Sync
    + 'static
    + Nested
    + HasClass<Class: class::DimClass>
    + SameSize<Self>
    + SameSize<Dyn>
    + BroadcastDim<Self, Out = Self>
    + BroadcastDim<One, Out = Self>
{
    /// The dim of a part whose size is known only at run time: a named run-time dim itself, or else [`Dyn`].
    type Resized: Dim;
    /// The table of a shape with this dim, whose other dims need the table `Rest`.
    #[doc(hidden)]
    type WithFactorTable<Rest: FactorTable>: FactorTable;

    /// The size, if the type fixes it.
    const STATIC: Option<usize>;
    /// The name that `dims!` gave it, or the expression of a sum or a product.
    const NAME: Option<&'static str>;
    #[doc(hidden)]
    const INFO: DimInfo = DimInfo::new(Self::NAME, Self::STATIC);

    /// The size.
    fn size(self) -> usize;

    /// The dim of this size, or `None` if the type fixes another.
    fn from_size(size: usize) -> Option<Self>;

    #[doc(hidden)]
    #[inline]
    fn get_factor_sizes(self) -> FactorSizes {
        None
    }

    #[doc(hidden)]
    #[inline]
    fn with_factor_sizes(self, _: FactorSizes) -> Self {
        self
    }
}

/// Lets one blanket impl treat each class of type differently, where separate impls would overlap.
pub trait HasClass {
    /// For a dim, one of the types in [`class`].
    type Class;
}

/// The classes of dims.
pub mod class {
    /// A class of dims.
    pub trait DimClass {}

    /// `Size`, `Thousands`, `Millions` and `Billions`.
    pub struct Literal;
    /// `One`, and named static dims.
    pub struct Constant;
    /// Dims whose size is known at run time.
    pub struct Runtime;

    impl DimClass for Literal {}
    impl DimClass for Constant {}
    impl DimClass for Runtime {}
}

/// A dim whose size is part of its type.
///
/// ```
/// # use shapewise::prelude::*;
/// assert_eq!(<dim![50257]>::SIZE, 50257);
/// ```
#[diagnostic::on_unimplemented(
    message = "the size of `{Self}` is not known at compile time",
    label = "this needs a static dim"
)]
pub trait StaticDim: Dim + Default {
    /// The size.
    const SIZE: usize;
}

/// Two dims broadcast if they are the same type, or if one of them is [`One`]. A sum or a product also meets
/// [`Dyn`], with a run-time check.
pub trait BroadcastDim<Other> {
    /// The first one that is not `One`.
    type Out: Dim;
}

impl<D: Dim + NotOne> BroadcastDim<D> for D {
    type Out = D;
}

impl<D: Dim + NotOne> BroadcastDim<One> for D {
    type Out = D;
}

impl<D: Dim> BroadcastDim<D> for One {
    type Out = D;
}

/// Keeps the impls of `BroadcastDim` from overlapping.
pub trait NotOne {}

/// One level of the nested arrays that hold an inline tensor.
///
/// # Safety
///
/// `Array<T>` must be an array of `T`.
pub unsafe trait Nested {
    /// `[T; SIZE]`, or `[T; 0]` where no array type can be named.
    type Array<T: Copy + Send + Sync>: Copy + Send + Sync;
    /// An array with `value` in every element.
    fn splat<T: Copy + Send + Sync>(value: T) -> Self::Array<T>;
    /// Flattens this level of `arrays`.
    fn flat<T: Copy + Send + Sync>(arrays: &[Self::Array<T>]) -> &[T];
    /// Flattens this level of `arrays`.
    fn flat_mut<T: Copy + Send + Sync>(arrays: &mut [Self::Array<T>]) -> &mut [T];
}

#[doc(hidden)]
#[macro_export]
macro_rules! __impl_dim {
    (@nested [$($generics:tt)*] $dim:ty, $len:expr) => {
        // SAFETY: `Array<__T>` is an array of `__T`.
        unsafe impl<$($generics)*> $crate::__private::Nested for $dim {
            type Array<__T: Copy + Send + Sync> = [__T; $len];
            #[inline(always)]
            fn splat<__T: Copy + Send + Sync>(value: __T) -> Self::Array<__T> {
                [value; $len]
            }
            #[inline(always)]
            fn flat<__T: Copy + Send + Sync>(arrays: &[Self::Array<__T>]) -> &[__T] {
                arrays.as_flattened()
            }
            #[inline(always)]
            fn flat_mut<__T: Copy + Send + Sync>(arrays: &mut [Self::Array<__T>]) -> &mut [__T] {
                arrays.as_flattened_mut()
            }
        }
    };
    (@static $class:ident [$(const $param:ident: usize),*] $dim:ty, $name:expr, $size:expr, $len:expr) => {
        #[diagnostic::do_not_recommend]
        impl<$(const $param: usize),*> $crate::__private::HasClass for $dim {
            type Class = $crate::__private::class::$class;
        }
        $crate::__impl_dim!(@nested [$(const $param: usize),*] $dim, $len);
        #[diagnostic::do_not_recommend]
        impl<$(const $param: usize),*> $crate::StaticDim for $dim {
            const SIZE: usize = $size;
        }
        #[diagnostic::do_not_recommend]
        impl<$(const $param: usize),*> $crate::Dim for $dim {
            type Resized = $crate::Dyn;
            type WithFactorTable<__Rest: $crate::__private::FactorTable> = __Rest;
            const STATIC: ::core::option::Option<usize> = ::core::option::Option::Some($size);
            const NAME: ::core::option::Option<&'static str> = $name;
            #[inline]
            fn size(self) -> usize {
                <Self as $crate::StaticDim>::SIZE
            }
            #[inline]
            fn from_size(size: usize) -> ::core::option::Option<Self> {
                (size == <Self as $crate::StaticDim>::SIZE).then_some(Self)
            }
        }
    };
    (@runtime $dim:ty, $name:expr) => {
        $crate::__impl_dim!(@nested [] $dim, 0);
        impl $crate::__private::NotOne for $dim {}
        #[diagnostic::do_not_recommend]
        impl $crate::__private::HasClass for $dim {
            type Class = $crate::__private::class::Runtime;
        }
        #[diagnostic::do_not_recommend]
        impl $crate::Dim for $dim {
            type Resized = Self;
            type WithFactorTable<__Rest: $crate::__private::FactorTable> = __Rest;
            const STATIC: ::core::option::Option<usize> = ::core::option::Option::None;
            const NAME: ::core::option::Option<&'static str> = $name;
            #[inline]
            fn size(self) -> usize {
                self.0
            }
            #[inline]
            fn from_size(size: usize) -> ::core::option::Option<Self> {
                ::core::option::Option::Some(Self(size))
            }
        }
    };
}

/// The static size 1: the only dim that broadcasts to another size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct One;
__impl_dim!(@static Constant [] One, None, 1, 1);

/// An unnamed size that is known only at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dyn(pub usize);
__impl_dim!(@runtime Dyn, None);

macro_rules! unnamed_static_dims {
    ($($(#[$doc:meta])* $dim:ident<$($group:ident),*> = $size:expr, $len:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $dim<$(const $group: usize),*>;
        impl<$(const $group: usize),*> NotOne for $dim<$($group),*> {}
        __impl_dim!(@static Literal [$(const $group: usize),*] $dim<$($group),*>, None, $size, $len);
    )*};
}

unnamed_static_dims! {
    /// An unnamed static size: the literals 0 and 2 to 4096, or any `const N`.
    Size<N> = N, N;
    /// A static size from 4097 to 999,999: 50257 is `Thousands<50, 257>`.
    Thousands<T, U> = T * 1000 + U, 0;
    /// A static size of seven to nine digits: 1048576 is `Millions<1, 48, 576>`.
    Millions<M, T, U> = (M * 1000 + T) * 1000 + U, 0;
    /// A static size of ten to twelve digits, in groups of three.
    Billions<B, M, T, U> = ((B * 1000 + M) * 1000 + T) * 1000 + U, 0;
}
