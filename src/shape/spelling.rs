//! The macros that map dims and shapes to canonical types, so that each size has one type.

use super::dim::{Billions, Millions, One, Size, Thousands};

/// The type of one dim.
///
/// | written | type |
/// |---|---|
/// | `1` | [`One`] |
/// | `0`, `2` to `4096` | [`Size<768>`](Size) |
/// | larger literals | [`Thousands<50, 257>`](Thousands), [`Millions`], [`Billions`] |
/// | `{ 4 * HIDDEN }` | the same type as the literal |
/// | `const N` | `Size<N>`, for a const generic |
/// | a type | itself |
/// | `4 * Hidden`, `Patch + 1`, with static dims | the same type as the literal |
/// | `Past + Seq`, `2 * (Past + Seq)`, with run-time dims | a [`DimSum`](crate::DimSum) or a [`DimProduct`](crate::DimProduct) |
///
/// ```
/// # use shapewise::prelude::*;
/// const HIDDEN: usize = 768;
/// let wide: dim![{ 4 * HIDDEN }] = Size::<3072>;
/// assert_eq!(wide.size(), 3072);
///
/// dims! { Hidden = HIDDEN }
/// let _: dim![4 * Hidden] = wide;
/// ```
#[macro_export]
macro_rules! dim {
    ($($dim:tt)*) => { $crate::__private::dim!($crate $($dim)*) };
}

/// The type of a shape: a tuple of dims, each written as in [`dim!`](crate::dim).
///
/// ```
/// # use shapewise::prelude::*;
/// dims! { Batch }
/// let shape: shape![Batch, 1, 28] = (Batch(5), One, Size);
/// assert_eq!(shape.sizes(), [5, 1, 28]);
/// ```
#[macro_export]
macro_rules! shape {
    ($($dims:tt)*) => { $crate::__private::shape!($crate $($dims)*) };
}

/// Declares named dims: static with a size, known at run time without one.
///
/// Each is a distinct type, so two names never match, even at equal sizes.
///
/// ```
/// # use shapewise::prelude::*;
/// dims! { pub Batch; Hidden = 768; Wide = 4 * Hidden::SIZE }
/// assert_eq!(zeros((Batch(2), Hidden, Wide)).sizes(), [2, 768, 3072]);
/// ```
#[macro_export]
macro_rules! dims {
    ($($(#[$attribute:meta])* $visibility:vis $name:ident $(= $size:expr)?);+ $(;)?) => {$(
        $crate::__named_dim!([$(#[$attribute])*] $visibility $name $($size)?);
    )+};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __named_dim {
    ([$($attributes:tt)*] $visibility:vis $name:ident) => {
        $($attributes)*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        $visibility struct $name(pub usize);
        $crate::__impl_dim!(@runtime $name, ::core::option::Option::Some(stringify!($name)));
        impl $crate::__private::Measure for $name {
            type Extent = $crate::__private::Unknown<Self>;
        }
        impl $crate::__private::Named for $name {
            type Key = $crate::__private::sort_key!($crate $name);
        }
    };
    ([$($attributes:tt)*] $visibility:vis $name:ident $size:expr) => {
        $($attributes)*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        $visibility struct $name;
        $crate::__impl_dim!(@static Constant [] $name, ::core::option::Option::Some(stringify!($name)), $size, $size);
        impl $crate::__private::NotOne for $name {}
        impl $crate::__private::Measure for $name {
            type Extent = <$crate::__dim_of_constant!($size) as $crate::__private::Measure>::Extent;
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __dim_of_constant {
    ($size:expr) => {
        <$crate::__private::Spelling<{ $crate::__private::spelling_of($size) }> as $crate::__private::Spell<
            { $size },
            { $size / 1_000_000_000 },
            { $size / 1_000_000 % 1000 },
            { $size / 1000 % 1000 },
            { $size % 1000 },
        >>::Dim
    };
}

/// Picks one of the five types of unnamed static dim.
pub struct Spelling<const KIND: u8>;

/// Which [`Spelling`] a size has.
pub const fn spelling_of(size: usize) -> u8 {
    match size as u64 {
        1 => 0,
        0..=4096 => 1,
        4097..1_000_000 => 2,
        1_000_000..1_000_000_000 => 3,
        1_000_000_000..1_000_000_000_000 => 4,
        _ => panic!("a static size must be below 10^12"),
    }
}

/// The dim for the size `N`, whose groups of three digits are `B`, `M`, `T` and `U`.
pub trait Spell<const N: usize, const B: usize, const M: usize, const T: usize, const U: usize> {
    /// The dim.
    type Dim;
}

macro_rules! spellings {
    ($($kind:literal => $dim:ty,)*) => {$(
        impl<const N: usize, const B: usize, const M: usize, const T: usize, const U: usize>
            Spell<N, B, M, T, U> for Spelling<$kind>
        {
            type Dim = $dim;
        }
    )*};
}

spellings! {
    0 => One,
    1 => Size<N>,
    2 => Thousands<T, U>,
    3 => Millions<M, T, U>,
    4 => Billions<B, M, T, U>,
}
