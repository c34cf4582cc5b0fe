//! Private type-level arithmetic: converts dims to typenum, evaluates an expression, and converts back to a dim.
//!
//! No typenum may reach a signature or an error.

use super::dim::{Billions, Dim, Dyn, Millions, One, Size, Thousands};
use super::division::{Quotient, Remainder};
use core::marker::PhantomData;
use core::ops::{Add, Mul, Sub};
use shapewise_macros::{for_each, opaque};
use typenum::{B0, B1, Min, NonZero, U1, U1000, UInt};

/// A static size, as a typenum.
pub struct Known<Number>(PhantomData<Number>);

/// The size of a run-time dim.
pub struct Unknown<D>(PhantomData<D>);

/// A concrete dim. A generic dim has no impl, so generic code needs an explicit bound.
pub trait Measure {
    /// `Known` or `Unknown`.
    type Extent;
}

/// An expression over dims, such as `Minus<D, Plus<Start, Len>>`.
///
/// A difference below zero or a division by zero has no impl, which is how `<=` is checked. A
/// run-time operand makes the value unknown.
pub trait Eval {
    type Value;
}

impl<D: Dim + Measure> Eval for D {
    type Value = D::Extent;
}

macro_rules! operators {
    ($($node:ident $apply:ident $operator:ident $(if $guard:ident)?;)*) => {$(
        pub struct $node<A, B>(PhantomData<(A, B)>);

        impl<A: Eval<Value: $apply<B::Value>>, B: Eval> Eval for $node<A, B> {
            type Value = <A::Value as $apply<B::Value>>::Out;
        }

        pub trait $apply<Other> {
            type Out;
        }

        impl<A: $operator<B>, B $(: $guard)?> $apply<Known<B>> for Known<A> {
            type Out = Known<A::Output>;
        }

        impl<A, B $(: $guard)?> $apply<Known<B>> for Unknown<A> {
            type Out = Unknown<Dyn>;
        }

        impl<A, B> $apply<Unknown<B>> for A {
            type Out = Unknown<Dyn>;
        }
    )*};
}

operators! {
    Plus ApplyPlus Add;
    Minus ApplyMinus Sub;
    Times ApplyTimes Mul;
    DividedBy ApplyDividedBy Quotient if NonZero;
    Minimum ApplyMinimum Min;
    Modulo ApplyModulo Remainder if NonZero;
}

/// An expression's value as a canonical dim, or as [`TrillionOrMore`].
pub trait Compute {
    type Out;
}

impl<Expression: Eval<Value: ToDim>> Compute for Expression {
    type Out = <Expression::Value as ToDim>::Out;
}

/// Two expressions whose values are equal, or are left to a run-time check.
pub trait MayEqual<Other> {}

impl<A: Eval<Value: MayMatch<B::Value>>, B: Eval> MayEqual<B> for A {}

pub trait MayMatch<Other> {}
impl<Number> MayMatch<Known<Number>> for Known<Number> {}
impl<Number, D> MayMatch<Unknown<D>> for Known<Number> {}
impl<D, Other> MayMatch<Other> for Unknown<D> {}

/// The result of arithmetic that exceeds the largest static size.
pub struct TrillionOrMore;

/// Static sizes, and the element counts that a reshape compares, stay below 10^12.
#[diagnostic::on_unimplemented(
    message = "{Op}: the sizes `{Sizes}` come to 10^12 or more",
    label = "past the limit of static sizes",
    note = "to compute the size at run time, call `to_dyn` first, and `reshape_dyn` in place of `reshape`"
)]
pub trait BelowLimit<Op, Sizes> {
    /// `Self`.
    type Dim: Dim;
}

#[opaque]
impl<D: Dim, Op, Sizes> BelowLimit<Op, Sizes> for D {
    type Dim = D;
}

// From dims to typenum: a table for the plain sizes, and Horner's rule above them.

/// A row of the table of `Size<0..=4096>`.
pub trait Plain {
    type Number;
    /// The dims for `2 * N` and `2 * N + 1`.
    type Doubled;
}

/// The typenum for a size of up to 4096.
pub type PlainNumber<const SIZE: usize> = <Size<SIZE> as Plain>::Number;

macro_rules! plain {
    ($size:literal $number:ty, $even:ty, $odd:ty) => {
        impl Plain for Size<$size> {
            type Number = $number;
            type Doubled = ($even, $odd);
        }
    };
}
for_each!(size, plain);

impl Measure for One {
    type Extent = Known<U1>;
}

impl Measure for Dyn {
    type Extent = Unknown<Self>;
}

impl<const N: usize> Measure for Size<N>
where
    Self: Plain,
{
    type Extent = Known<<Self as Plain>::Number>;
}

impl<Number> Eval for Known<Number> {
    type Value = Self;
}

type Horner<High, const LOW: usize> = Plus<Times<High, Known<U1000>>, Size<LOW>>;

macro_rules! measure_by_groups {
    ($($dim:ident<$($group:ident),*> = $value:ty;)*) => {$(
        impl<$(const $group: usize),*> Measure for $dim<$($group),*>
        where
            $value: Eval,
        {
            type Extent = <$value as Eval>::Value;
        }
    )*};
}

measure_by_groups! {
    Thousands<T, U> = Horner<Size<T>, U>;
    Millions<M, T, U> = Horner<Thousands<M, T>, U>;
    Billions<B, M, T, U> = Horner<Millions<B, M, T>, U>;
}

// From typenum to dims: look up the top eight bits, and double the dim for each other. That needs no division.

pub trait ToDim {
    type Out;
}

impl<D> ToDim for Unknown<D> {
    type Out = Dyn;
}

impl<Number: Decimal> ToDim for Known<Number> {
    type Out = Number::Out;
}

pub trait Decimal {
    type Out;
}

macro_rules! byte {
    ($number:ty, $dim:ty) => {
        impl Decimal for $number {
            type Out = $dim;
        }
    };
}
for_each!(byte, byte);

type TwoBits<High, A, B> = UInt<UInt<High, A>, B>;
type EightBits<High, A, B, C, D, E, F, G, H> =
    TwoBits<TwoBits<TwoBits<TwoBits<High, A, B>, C, D>, E, F>, G, H>;

impl<High, A, B, C, D, E, F, G, H, Bit, Half: Double<Bit>> Decimal
    for UInt<EightBits<High, A, B, C, D, E, F, G, H>, Bit>
where
    EightBits<High, A, B, C, D, E, F, G, H>: Decimal<Out = Half>,
{
    type Out = Half::Out;
}

/// `2 * Self + Bit`.
pub trait Double<Bit> {
    type Out;
}

impl<Even, Odd> Double<B0> for (Even, Odd) {
    type Out = Even;
}

impl<Even, Odd> Double<B1> for (Even, Odd) {
    type Out = Odd;
}

impl<Bit, Pair: Double<Bit>, const N: usize> Double<Bit> for Size<N>
where
    Self: Plain<Doubled = Pair>,
{
    type Out = Pair::Out;
}

impl<Bit> Double<Bit> for TrillionOrMore {
    type Out = Self;
}

/// Three decimal digits.
pub struct Group<const DIGITS: usize>;

/// A row of the table of `Group<0..1000>`.
pub trait GroupRow {
    type Carry;
    type Doubled;
}

macro_rules! group {
    ($digits:literal $carry:ident $even:literal $odd:literal) => {
        impl GroupRow for Group<$digits> {
            type Carry = $carry;
            type Doubled = (Group<$even>, Group<$odd>);
        }
    };
}
for_each!(group, group);

/// Doubles with carry, from the lowest group of digits up. Each bracket holds a group, its carry in, its
/// carry out, and its new digits.
macro_rules! double_by_groups {
    ($($dim:ident<$($group:ident),*>: $([$digit_group:ident $into:ident $out:ident $new:ident])* => $last:ident, $same:ty, $longer:ty;)*) => {$(
        impl<Bit, $($out, const $digit_group: usize, const $new: usize),*> Double<Bit> for $dim<$($group),*>
        where
            $(Group<$digit_group>: GroupRow<Carry = $out, Doubled: Double<$into, Out = Group<$new>>>,)*
            ($same, $longer): Double<$last>,
        {
            type Out = <($same, $longer) as Double<$last>>::Out;
        }
    )*};
}

double_by_groups! {
    Thousands<T, U>: [U Bit C1 U2] [T C1 C2 T2] => C2, Thousands<T2, U2>, Millions<1, T2, U2>;
    Millions<M, T, U>: [U Bit C1 U2] [T C1 C2 T2] [M C2 C3 M2]
        => C3, Millions<M2, T2, U2>, Billions<1, M2, T2, U2>;
    Billions<B, M, T, U>: [U Bit C1 U2] [T C1 C2 T2] [M C2 C3 M2] [B C3 C4 B2]
        => C4, Billions<B2, M2, T2, U2>, TrillionOrMore;
}
