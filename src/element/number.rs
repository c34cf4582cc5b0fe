//! The traits for arithmetic and order.

use super::cast::Primitive;
use super::dtype::Element;
use super::math::select;
use core::fmt::Debug;
use core::ops::{BitAnd, BitOr, BitXor, Div, Not, Sub};
use num_traits::{Num, One, PrimInt, Zero};

/// An element with arithmetic. Integers wrap in every build.
#[diagnostic::on_unimplemented(
    message = "`{Self}` tensors have no arithmetic",
    label = "convert `bool` with `cast::<i64>()` first"
)]
pub trait Number: Element + Zero + One + Sub<Output = Self> + Div<Output = Self> {
    /// The type that sums and products accumulate in: `f32` for 16-bit floats, and otherwise `Self`.
    type Wide: Number;

    #[doc(hidden)]
    fn widen(self) -> Self::Wide;
    #[doc(hidden)]
    fn narrow(wide: Self::Wide) -> Self;

    #[doc(hidden)]
    #[inline(always)]
    fn wrapping_add(self, other: Self) -> Self {
        self + other
    }
    #[doc(hidden)]
    #[inline(always)]
    fn wrapping_sub(self, other: Self) -> Self {
        self - other
    }
    #[doc(hidden)]
    #[inline(always)]
    fn wrapping_mul(self, other: Self) -> Self {
        self * other
    }
    #[doc(hidden)]
    #[inline(always)]
    fn divide(self, other: Self) -> Self {
        self / other
    }
    /// `divide` in a form that vectorises. Valid unless `needs_slow_quotient`.
    #[doc(hidden)]
    #[inline(always)]
    fn fast_divide(self, other: Self) -> Self {
        self.divide(other)
    }
    #[doc(hidden)]
    #[inline(always)]
    fn needs_slow_quotient(self, _other: Self) -> bool {
        false
    }
    #[doc(hidden)]
    #[inline(always)]
    fn wrapping_neg(self) -> Self {
        Self::zero().wrapping_sub(self)
    }
    /// `self + a * b`.
    #[doc(hidden)]
    #[inline(always)]
    fn add_product<const FMA: bool>(self, a: Self, b: Self) -> Self {
        self.wrapping_add(a.wrapping_mul(b))
    }
    /// Whether an intermediate of `wrapping_mul` overflows, so that `multiply_slowly` must replace it.
    #[doc(hidden)]
    #[inline(always)]
    fn is_slow_to_multiply(self, _other: Self) -> bool {
        false
    }
    #[doc(hidden)]
    #[inline(always)]
    fn multiply_slowly(self, other: Self) -> Self {
        self.wrapping_mul(other)
    }
    /// `a * b - c * d`. For a float, neither product overflows or is rounded.
    #[doc(hidden)]
    #[inline(always)]
    fn subtract_products([a, b, c, d]: [Self; 4]) -> Self {
        a.wrapping_mul(b).wrapping_sub(c.wrapping_mul(d))
    }
    /// `subtract_products` in a form that vectorises, or NaN where that form is inaccurate.
    #[doc(hidden)]
    #[inline(always)]
    fn try_subtract_products<const FMA: bool>(operands: [Self; 4]) -> Self {
        Self::subtract_products(operands)
    }
}

/// Makes a number type of your own an element, for arithmetic, sums, products and `matmul`.
///
/// It can be up to 256 bytes large, and aligned to at most 64.
///
/// ```
/// # use shapewise::prelude::*;
/// # use std::ops::*;
/// #[derive(Clone, Copy, Debug, PartialEq)]
/// struct Parity(bool);
/// # impl Add for Parity { type Output = Self; fn add(self, b: Self) -> Self { Self(self.0 != b.0) } }
/// # impl Sub for Parity { type Output = Self; fn sub(self, b: Self) -> Self { self + b } }
/// # impl Mul for Parity { type Output = Self; fn mul(self, b: Self) -> Self { Self(self.0 && b.0) } }
/// # impl Div for Parity { type Output = Self; fn div(self, _: Self) -> Self { self } }
/// # impl num_traits::Zero for Parity { fn zero() -> Self { Self(false) } fn is_zero(&self) -> bool { !self.0 } }
/// # impl num_traits::One for Parity { fn one() -> Self { Self(true) } }
/// // With `+ - * /` and the `Zero` and `One` of `num_traits`:
/// impl shapewise::CustomNumber for Parity {}
/// assert_eq!(Tensor::<shape![3], Parity>::ones().sum_all().item(), Parity(true));
/// ```
pub trait CustomNumber:
    Copy
    + Debug
    + PartialEq
    + Send
    + Sync
    + 'static
    + Zero
    + One
    + Sub<Output = Self>
    + Div<Output = Self>
{
}

/// An element with an order: `bool`, an integer or a float.
#[diagnostic::on_unimplemented(
    message = "`{Self}` tensors have no order",
    label = "this needs floats, integers or `bool`"
)]
pub trait Ordered: Primitive + PartialOrd {
    /// The maximum of no elements: -inf for a float.
    const LOWEST: Self;
    /// The minimum of no elements: inf for a float.
    const HIGHEST: Self;

    /// A type with the same order and faster comparisons.
    #[doc(hidden)]
    type Key: Ordered;

    /// An integer with the same order, with NaN last. It is below 2^32 for a type of up to four bytes.
    #[doc(hidden)]
    fn sort_key(self) -> u64;
    #[doc(hidden)]
    fn key(self) -> Self::Key;
    #[doc(hidden)]
    fn from_key(key: Self::Key) -> Self;
    #[doc(hidden)]
    #[inline(always)]
    #[allow(clippy::eq_op)]
    fn is_unordered(self) -> bool {
        self.key() != self.key()
    }
    /// The maximum, or NaN if `self` or `other` is NaN.
    #[doc(hidden)]
    #[inline(always)]
    fn max_or_nan(self, other: Self) -> Self {
        // If `other` were returned as the NaN, the two selects would merge into a slow masked store.
        select(
            other.is_unordered(),
            Self::from_f64(f64::NAN),
            select(other.key() > self.key(), other, self),
        )
    }
    #[doc(hidden)]
    #[inline(always)]
    fn min_or_nan(self, other: Self) -> Self {
        select(
            other.is_unordered(),
            Self::from_f64(f64::NAN),
            select(other.key() < self.key(), other, self),
        )
    }
}

/// A number that has an absolute value: an integer, a float or a complex number.
#[diagnostic::on_unimplemented(message = "`{Self}` tensors have no absolute value")]
pub trait Absolute: Number {
    /// The type of that value: real for a complex number, and otherwise `Self`.
    type Abs: Element;

    #[doc(hidden)]
    fn magnitude(self) -> Self::Abs;
}

/// An integer or a float.
#[diagnostic::on_unimplemented(
    message = "this needs a tensor of floats or integers, not of `{Self}`",
    label = "convert `bool` with `cast::<i64>()` first",
    note = "for complex elements, use `map`, or select a real value with `abs`, `real` or `imag`"
)]
pub trait Real: Absolute<Abs = Self> + Ordered + Num {
    /// Rust's `%`: the result has the sign of `self`.
    #[doc(hidden)]
    fn truncated_remainder(self, divisor: Self) -> Self;
    /// `truncated_remainder` in a form that vectorises. Valid unless `is_slow_to_divide`.
    #[doc(hidden)]
    fn fast_remainder(self, divisor: Self) -> Self;
    #[doc(hidden)]
    #[inline(always)]
    fn is_slow_to_divide(self, _divisor: Self) -> bool {
        false
    }
    /// The quotient, rounded toward minus infinity.
    #[doc(hidden)]
    fn floored_quotient(self, divisor: Self, remainder: Self) -> Self;
    #[doc(hidden)]
    fn power<const FMA: bool>(self, exponent: Self) -> Self;
}

/// Converts a truncated remainder to Python's `%`, which has the sign of `divisor`.
#[inline(always)]
pub(crate) fn floored_remainder<T: Real>(remainder: T, divisor: T) -> T {
    select(
        has_opposite_sign(remainder, divisor),
        remainder.wrapping_add(divisor),
        remainder,
    )
}

/// Whether `remainder` is non-zero and its sign differs from that of `divisor`.
#[inline(always)]
pub(super) fn has_opposite_sign<T: Real>(remainder: T, divisor: T) -> bool {
    (remainder != T::zero()) & ((remainder < T::zero()) != (divisor < T::zero()))
}

/// An element with `&`, `|`, `^` and `!`: `bool` or an integer.
#[diagnostic::on_unimplemented(
    message = "`{Self}` tensors have no bit operations",
    label = "this needs integers or `bool`"
)]
pub trait Bits:
    Ordered + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> + Not<Output = Self>
{
}

/// An integer of 8 to 64 bits.
#[diagnostic::on_unimplemented(
    message = "this needs an integer tensor, not one of `{Self}`",
    label = "convert floats with `round().cast::<i64>()`: `cast` alone truncates toward zero"
)]
pub trait Integer: Real + Bits + PrimInt {
    /// As in NumPy, a shift by the bit width or more shifts every bit out.
    #[doc(hidden)]
    fn shift_left(self, amount: Self) -> Self;
    #[doc(hidden)]
    fn shift_right(self, amount: Self) -> Self;
}
