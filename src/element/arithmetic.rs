//! The number traits, for each kind of element.

use super::cast::Primitive;
use super::math::{self, select};
use super::number::{
    Absolute, Bits, CustomNumber, Integer, Number, Ordered, Real, has_opposite_sign,
};
use crate::error::{ErrorKind, ShapeError};
use core::convert::identity;
use half::{bf16, f16};
use num_complex::Complex;
use num_traits::Zero;

macro_rules! identity_widening {
    () => {
        type Wide = Self;

        #[inline(always)]
        fn widen(self) -> Self {
            self
        }

        #[inline(always)]
        fn narrow(wide: Self) -> Self {
            wide
        }
    };
}

/// Defines inlined methods from one expression each.
macro_rules! methods {
    ($($name:ident($receiver:ident $(, $other:ident)*) = $value:expr;)*) => {$(
        #[inline(always)]
        fn $name(self $(, $other: Self)*) -> Self {
            let $receiver = self;
            $value
        }
    )*};
}

#[diagnostic::do_not_recommend]
impl<T: CustomNumber> Number for T {
    identity_widening!();
}

/// `|$x| $value` is the absolute value of a `$number`.
macro_rules! absolute {
    ($number:ty => $abs:ty, |$x:ident| $value:expr) => {
        #[diagnostic::do_not_recommend]
        impl Absolute for $number {
            type Abs = $abs;

            #[inline(always)]
            fn magnitude(self) -> $abs {
                let $x = self;
                $value
            }
        }
    };
}

macro_rules! ordered {
    ($($element:ty as $key:ty, by $convert:path: $lowest:expr, $highest:expr, |$x:ident| $sort_key:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Ordered for $element {
            const LOWEST: Self = $lowest;
            const HIGHEST: Self = $highest;
            type Key = $key;

            #[inline(always)]
            fn sort_key(self) -> u64 {
                let $x = self;
                $sort_key
            }

            #[inline(always)]
            fn key(self) -> $key {
                $convert(self)
            }

            #[inline(always)]
            fn from_key(key: $key) -> Self {
                $convert(key)
            }
        }
    )*};
}

ordered! {
    bool as bool, by identity: false, true, |x| x.into();
    f16 as f32, by Primitive::cast: Self::NEG_INFINITY, Self::INFINITY, |x| x.key().sort_key();
    bf16 as f32, by Primitive::cast: Self::NEG_INFINITY, Self::INFINITY, |x| x.key().sort_key();
    f32 as f32, by identity: Self::NEG_INFINITY, Self::INFINITY, |x| make_float_sort_key(x, (x + 0.0).to_bits().into(), 31);
    f64 as f64, by identity: Self::NEG_INFINITY, Self::INFINITY, |x| make_float_sort_key(x, (x + 0.0).to_bits(), 63);
}

/// The sort key of `x`. `bits` are those of `x + 0.0`, which makes the two zeros equal.
#[inline(always)]
fn make_float_sort_key(x: impl Ordered, bits: u64, sign_bit: u32) -> u64 {
    let all_ones = u64::MAX >> (63 - sign_bit);
    select(
        x.is_unordered(),
        all_ones,
        bits ^ select(bits >> sign_bit == 1, all_ones, 1 << sign_bit),
    )
}

#[diagnostic::do_not_recommend]
impl Bits for bool {}

#[inline(always)]
fn check_divisor<T: Zero>(value: T) -> T {
    if value.is_zero() {
        throw_division_by_zero();
    }
    value
}

#[cold]
#[inline(never)]
fn throw_division_by_zero() -> ! {
    crate::unwind::throw(make_division_error())
}

pub(crate) fn make_division_error() -> ShapeError {
    ShapeError::with_kind(
        ErrorKind::DivisionByZero,
        format_args!("integer division by zero"),
    )
}

/// Exponentiation by squaring. A negative exponent gives the truncated reciprocal, as in PyTorch.
#[inline]
fn integer_power<T: Integer>(mut base: T, mut exponent: T) -> T {
    if exponent < T::zero() {
        base = T::one().divide(base);
        exponent = (exponent & T::one()).wrapping_add(T::from_i64(2));
    }
    let mut power = T::one();
    while !exponent.is_zero() {
        if exponent & T::one() == T::one() {
            power = power.wrapping_mul(base);
        }
        (base, exponent) = (base.wrapping_mul(base), exponent >> 1);
    }
    power
}

macro_rules! integers {
    ($($integer:ty)*) => {$(
        ordered! { $integer as $integer, by identity: Self::MIN, Self::MAX, |x| x.abs_diff(Self::MIN).into(); }

        #[diagnostic::do_not_recommend]
        impl Number for $integer {
            identity_widening!();
            methods! {
                wrapping_add(a, b) = a.wrapping_add(b);
                wrapping_sub(a, b) = a.wrapping_sub(b);
                wrapping_mul(a, b) = a.wrapping_mul(b);
                divide(a, b) = a.wrapping_div(check_divisor(b));
            }
        }

        absolute!($integer => Self, |x| select(x < Self::zero(), x.wrapping_neg(), x));

        #[diagnostic::do_not_recommend]
        impl Real for $integer {
            methods! {
                truncated_remainder(a, b) = a.wrapping_rem(check_divisor(b));
                fast_remainder(a, b) = a.truncated_remainder(b);
                floored_quotient(a, b, remainder) =
                    a.divide(b).wrapping_sub(has_opposite_sign(remainder, b).into());
            }

            #[inline(always)]
            fn power<const FMA: bool>(self, exponent: Self) -> Self {
                integer_power(self, exponent)
            }
        }

        #[diagnostic::do_not_recommend]
        impl Bits for $integer {}

        #[diagnostic::do_not_recommend]
        impl Integer for $integer {
            methods! {
                shift_left(a, amount) = a.unbounded_shl(u32::try_from(amount).unwrap_or(u32::MAX));
                shift_right(a, amount) = a.unbounded_shr(u32::try_from(amount).unwrap_or(u32::MAX));
            }
        }
    )*};
}
integers!(i8 i16 i32 i64 u8 u16 u32 u64);

macro_rules! floats {
    ($($float:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Number for $float {
            identity_widening!();
            methods! { wrapping_neg(a) = -a; }

            #[inline(always)]
            fn add_product<const FMA: bool>(self, a: Self, b: Self) -> Self {
                if FMA { num_traits::Float::mul_add(a, b, self) } else { self + a * b }
            }

            #[inline(always)]
            fn subtract_products(operands: [Self; 4]) -> Self {
                Self::from_f64(math::subtract_products(operands.map(f64::from)))
            }

            #[inline(always)]
            fn try_subtract_products<const FMA: bool>(operands: [Self; 4]) -> Self {
                math::try_subtract_products::<Self, FMA>(operands)
            }
        }

        absolute!($float => Self, |x| x.abs());
        absolute!(Complex<$float> => $float, |z| math::hypot(z.re, z.im));

        #[diagnostic::do_not_recommend]
        impl Real for $float {
            methods! {
                truncated_remainder(a, b) = a % b;
                fast_remainder(a, b) = math::fast_fmod(a, b);
                // Flooring `a / b` would be one too high where that rounds up to an integer.
                floored_quotient(a, b, remainder) =
                    select(remainder.is_nan(), a / b,
                        math::round((a - remainder) / b) - Self::from(has_opposite_sign(remainder, b)));
            }

            #[inline(always)]
            fn is_slow_to_divide(self, divisor: Self) -> bool {
                math::needs_slow_fmod(self, divisor)
            }

            #[inline(always)]
            fn power<const FMA: bool>(self, exponent: Self) -> Self {
                math::pow::<Self, FMA>(self, exponent)
            }
        }

        #[diagnostic::do_not_recommend]
        impl Number for Complex<$float> {
            identity_widening!();
            methods! { wrapping_neg(a) = -a; }

            #[inline(always)]
            fn divide(self, other: Self) -> Self {
                match self.needs_slow_quotient(other) {
                    true => Self::from_complex(math::divide_extreme_complex(self.cast(), other.cast())),
                    false => self.fast_divide(other),
                }
            }

            #[inline(always)]
            fn fast_divide(self, other: Self) -> Self {
                let (a, b): (Complex<f64>, Complex<f64>) = (self.cast(), other.cast());
                // The rounding of a reciprocal in `f64` does not show in `f32`.
                Self::from_complex(if size_of::<$float>() == 4 { (a * b.conj()).scale(b.norm_sqr().recip()) } else { a / b })
            }

            #[inline(always)]
            fn needs_slow_quotient(self, other: Self) -> bool {
                !math::is_quotient_in_range::<$float>(self.cast(), other.cast())
            }

            #[inline(always)]
            fn is_slow_to_multiply(self, other: Self) -> bool {
                let product = self * other;
                !(product.re + product.im).is_finite()
            }

            fn multiply_slowly(self, other: Self) -> Self {
                Self::new(
                    Number::subtract_products([self.re, other.re, self.im, other.im]),
                    Number::subtract_products([self.re, other.im, -self.im, other.re]),
                )
            }
        }
    )*};
}
floats!(f32 f64);

macro_rules! half_floats {
    ($($half:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Number for $half {
            type Wide = f32;

            #[inline(always)]
            fn widen(self) -> f32 {
                self.cast()
            }

            #[inline(always)]
            fn narrow(wide: f32) -> Self {
                Self::from_primitive(wide)
            }

            methods! {
                wrapping_add(a, b) = Self::narrow(a.widen() + b.widen());
                wrapping_sub(a, b) = Self::narrow(a.widen() - b.widen());
                wrapping_mul(a, b) = Self::narrow(a.widen() * b.widen());
                divide(a, b) = Self::narrow(a.widen() / b.widen());
                wrapping_neg(a) = -a;
            }
        }

        absolute!($half => Self, |x| Self::from_bits(x.to_bits() & 0x7fff));

        #[diagnostic::do_not_recommend]
        impl Real for $half {
            methods! {
                truncated_remainder(a, b) = Self::narrow(a.widen() % b.widen());
                fast_remainder(a, b) = Self::narrow(a.widen().fast_remainder(b.widen()));
                floored_quotient(a, b, remainder) =
                    Self::narrow(a.widen().floored_quotient(b.widen(), remainder.widen()));
            }

            #[inline(always)]
            fn is_slow_to_divide(self, divisor: Self) -> bool {
                self.widen().is_slow_to_divide(divisor.widen())
            }

            #[inline(always)]
            fn power<const FMA: bool>(self, exponent: Self) -> Self {
                Self::narrow(self.widen().power::<FMA>(exponent.widen()))
            }
        }
    )*};
}
half_floats!(f16 bf16);
