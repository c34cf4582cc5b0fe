//! The constants and the bit-level operations of `f32` and `f64` that the math functions use.

use super::coefficients::Coefficients;
use num_traits::{Float, FloatConst};

pub trait Ieee: Float + FloatConst + Coefficients {
    /// Adding this rounds a small number to an integer, which is then in the low mantissa bits.
    const ROUNDING_SHIFT: Self;
    /// The exponent bias.
    const BIAS: Self;
    /// `exp` is 0 below the first and infinite above the second.
    const EXP_RANGE: (Self, Self);
    /// At and above this, `erf` rounds to 1.
    const ERF_LIMIT: Self;
    /// At and above this, the normal distribution's tail is negligible relative to 1.
    const TAIL_LIMIT: Self;
    /// Up to this angle, the range reduction's multiple of each part of pi / 2 is exact.
    const ANGLE_LIMIT: Self;
    const IS_SINGLE: bool;

    fn of(constant: f64) -> Self;
    fn as_f64(self) -> f64;

    /// For `n + BIAS + ROUNDING_SHIFT`: `2^n`, which must be a normal number.
    fn power_of_two(self) -> Self;
    /// For `n + 2 * BIAS + ROUNDING_SHIFT`: two powers of two whose product is `2^n`, even where that is
    /// not finite.
    fn powers_of_two(self) -> (Self, Self);
    /// For `n + ROUNDING_SHIFT`: whether `n` has this bit.
    fn has_bit(self, bit: u32) -> bool;
    /// For a positive number: `(m, e)` with `self = m * 2^e`, and `m` from `sqrt(1/2)` to `sqrt(2)`.
    fn split_exponent(self) -> (Self, Self);
    /// `copysign`, which `num_traits` does with a branch.
    fn with_sign_of(self, other: Self) -> Self;
}

macro_rules! ieee {
    ($float:ident $bits:ident, $exp_range:expr, $erf_limit:literal, $tail_limit:literal, $angle_limit:literal) => {
        const _: () = {
            const FRACTION_BITS: u32 = $float::MANTISSA_DIGITS - 1;
            const ONE_BITS: $bits = $float::to_bits(1.0);
            const INTEGER_THRESHOLD: $float = (1u64 << FRACTION_BITS) as $float;

            impl Ieee for $float {
                const ROUNDING_SHIFT: Self = 1.5 * INTEGER_THRESHOLD;
                const BIAS: Self = (Self::MAX_EXP - 1) as Self;
                const EXP_RANGE: (Self, Self) = $exp_range;
                const ERF_LIMIT: Self = $erf_limit;
                const TAIL_LIMIT: Self = $tail_limit;
                const ANGLE_LIMIT: Self = $angle_limit;
                const IS_SINGLE: bool = size_of::<Self>() == 4;

                #[inline(always)]
                fn of(constant: f64) -> Self {
                    constant as Self
                }

                #[inline(always)]
                fn as_f64(self) -> f64 {
                    self as f64
                }

                #[inline(always)]
                fn power_of_two(self) -> Self {
                    Self::from_bits(self.to_bits() << FRACTION_BITS)
                }

                #[inline(always)]
                fn powers_of_two(self) -> (Self, Self) {
                    let power = |biased: $bits| Self::from_bits(biased << FRACTION_BITS);
                    let half = self.to_bits() >> 1;
                    (power(half), power(self.to_bits() - half))
                }

                #[inline(always)]
                fn has_bit(self, bit: u32) -> bool {
                    self.to_bits() & 1 << bit != 0
                }

                #[inline(always)]
                fn split_exponent(self) -> (Self, Self) {
                    const MIN_MANTISSA_BITS: $bits = core::$float::consts::FRAC_1_SQRT_2.to_bits();
                    let (normal, bias) = match self < Self::MIN_POSITIVE {
                        true => (
                            self * INTEGER_THRESHOLD,
                            INTEGER_THRESHOLD + Self::BIAS + FRACTION_BITS as Self,
                        ),
                        false => (self, INTEGER_THRESHOLD + Self::BIAS),
                    };
                    let shifted = normal.to_bits().wrapping_add(ONE_BITS - MIN_MANTISSA_BITS);
                    let mantissa =
                        Self::from_bits((shifted & ((1 << FRACTION_BITS) - 1)) + MIN_MANTISSA_BITS);
                    (
                        mantissa,
                        Self::from_bits(INTEGER_THRESHOLD.to_bits() | shifted >> FRACTION_BITS)
                            - bias,
                    )
                }

                #[inline(always)]
                fn with_sign_of(self, other: Self) -> Self {
                    $float::copysign(self, other)
                }
            }
        };
    };
}

ieee!(f32 u32, (-104.0, 90.0), 4.0, 5.7, 8192.0);
ieee!(f64 u64, (-746.0, 711.0), 6.0, 8.5, 1048576.0);

/// `a * b + c`, in one instruction if the CPU has it. Without one, `mul_add` is a slow call.
#[inline(always)]
pub(super) fn mul_add<F: Ieee, const FMA: bool>(a: F, b: F, c: F) -> F {
    if FMA { a.mul_add(b, c) } else { a * b + c }
}

/// Horner's rule on pairs of terms, which halves the length of the dependency chain.
#[inline(always)]
pub(super) fn polynomial<F: Ieee, const FMA: bool>(coefficients: &[F], x: F) -> F {
    let (mut value, pairs) = match coefficients.as_rchunks::<2>() {
        ([highest], pairs) => (*highest, pairs),
        (_, pairs) => (mul_add::<F, FMA>(pairs[0][0], x, pairs[0][1]), &pairs[1..]),
    };
    for &[high, low] in pairs {
        value = mul_add::<F, FMA>(value, x * x, mul_add::<F, FMA>(high, x, low));
    }
    value
}

/// Both values are computed, so this becomes a blend and not a branch.
#[inline(always)]
pub(crate) fn select<F>(condition: bool, if_true: F, if_false: F) -> F {
    core::hint::select_unpredictable(condition, if_true, if_false)
}

/// The minimum of `x` and `limit`, or `x` if it is NaN.
#[inline(always)]
pub(super) fn clamp_max<F: Ieee>(x: F, limit: F) -> F {
    select(x > limit, limit, x)
}

/// Rounds to the nearest integer, with ties to even.
#[inline(always)]
pub(crate) fn round<F: Ieee>(x: F) -> F {
    let integer_threshold = F::epsilon().recip();
    select(
        x.abs() < integer_threshold,
        (x.abs() + integer_threshold - integer_threshold).with_sign_of(x),
        x,
    )
}
