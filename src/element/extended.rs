//! A float that neither overflows nor underflows, for the slow paths of kernels.

use super::cast::Primitive;
use super::float::Float;
use core::ops::{Add, Div, Mul, Range, Sub};

/// 2^256. The product of two normalised mantissas is a normal `f64`.
const MANTISSA_LIMIT: f64 = f64::from_bits((1023 + 256) << 52);
const RADIX: f64 = MANTISSA_LIMIT * MANTISSA_LIMIT;

/// `mantissa * RADIX^exponent`: the precision of `f64`, with an unbounded exponent.
///
/// Zero, the infinities and NaN have the exponent 0, and behave as in `f64`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extended {
    mantissa: f64,
    exponent: i64,
}

/// `value * RADIX^exponent`. Three factors take any finite mantissa out of range.
#[inline]
fn scale_by_radix(value: f64, exponent: i64) -> f64 {
    let factor = if exponent < 0 { 1.0 / RADIX } else { RADIX };
    (0..exponent.abs().min(3)).fold(value, |value, _| value * factor)
}

impl Extended {
    pub(crate) const ZERO: Self = Self {
        mantissa: 0.0,
        exponent: 0,
    };
    pub(crate) const ONE: Self = Self {
        mantissa: 1.0,
        exponent: 0,
    };

    #[inline]
    pub(crate) fn new(value: impl Primitive) -> Self {
        Self::normalize(f64::from_primitive(value), 0)
    }

    #[inline]
    fn normalize(mut mantissa: f64, mut exponent: i64) -> Self {
        if mantissa == 0.0 || !mantissa.is_finite() {
            exponent = 0;
        } else {
            while mantissa.abs() >= MANTISSA_LIMIT {
                (mantissa, exponent) = (mantissa / RADIX, exponent + 1);
            }
            while mantissa.abs() < 1.0 / MANTISSA_LIMIT {
                (mantissa, exponent) = (mantissa * RADIX, exponent - 1);
            }
        }
        Self { mantissa, exponent }
    }

    /// Rounds to `T`, which may overflow or underflow.
    #[inline]
    pub(crate) fn to_float<T: Float>(self) -> T {
        T::from_f64(scale_by_radix(self.mantissa, self.exponent))
    }

    pub(crate) fn sqrt(self) -> Self {
        let mantissa = scale_by_radix(self.mantissa, self.exponent.rem_euclid(2));
        Self::normalize(
            num_traits::Float::sqrt(mantissa),
            self.exponent.div_euclid(2),
        )
    }

    /// The pairwise sum of `term(index)`.
    pub(crate) fn sum(indices: Range<usize>, term: &dyn Fn(usize) -> Self) -> Self {
        if indices.len() <= 32 {
            return indices.fold(Self::ZERO, |total, index| total + term(index));
        }
        let middle = indices.start.midpoint(indices.end);
        Self::sum(indices.start..middle, term) + Self::sum(middle..indices.end, term)
    }
}

impl Add for Extended {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        let (high, low) = match self.exponent >= other.exponent {
            true => (self, other),
            false => (other, self),
        };
        if high.mantissa == 0.0 {
            return low;
        }
        let aligned = scale_by_radix(low.mantissa, low.exponent - high.exponent);
        Self::normalize(high.mantissa + aligned, high.exponent)
    }
}

impl Sub for Extended {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self.add(Self {
            mantissa: -other.mantissa,
            ..other
        })
    }
}

impl Mul for Extended {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        Self::normalize(
            self.mantissa * other.mantissa,
            self.exponent + other.exponent,
        )
    }
}

impl Div for Extended {
    type Output = Self;

    #[inline]
    fn div(self, other: Self) -> Self {
        Self::normalize(
            self.mantissa / other.mantissa,
            self.exponent - other.exponent,
        )
    }
}
