//! `ln`, and the functions that are built on it.

use super::exponential::{exp, exp_for_f32};
use super::ieee::{Ieee, mul_add, polynomial, round, select};

/// `ln(mantissa) + extra`, for a mantissa of `split_exponent` and a small `extra`.
#[inline(always)]
fn ln_near_one<F: Ieee, const FMA: bool>(mantissa: F, extra: F) -> F {
    // ln(1 + f) = 2 atanh(s). It is evaluated as f minus a correction, because f is exact.
    let f = mantissa - F::one();
    let s = f / (F::of(2.0) + f);
    let half_square = F::of(0.5) * f * f;
    let series = mul_add::<F, FMA>(s * s, polynomial::<F, FMA>(F::LOG, s * s), half_square);
    mul_add::<F, FMA>(s, series, extra) - half_square + f
}

/// `value` if `x` is positive and finite, and otherwise the logarithm of `x`.
#[inline(always)]
fn select_special_case<F: Ieee>(x: F, value: F) -> F {
    let special = select(
        x == F::zero(),
        F::neg_infinity(),
        select(x < F::zero(), F::nan(), x),
    );
    select((x > F::zero()) & (x < F::infinity()), value, special)
}

/// `ln(x) + extra`, for a small `extra`.
#[inline(always)]
fn ln_plus<F: Ieee, const FMA: bool>(x: F, extra: F) -> F {
    let (mantissa, exponent) = x.split_exponent();
    let low = ln_near_one::<F, FMA>(
        mantissa,
        mul_add::<F, FMA>(exponent, F::LN_2_PARTS[1], extra),
    );
    select_special_case(x, mul_add::<F, FMA>(exponent, F::LN_2_PARTS[0], low))
}

#[inline(always)]
pub(crate) fn ln<F: Ieee, const FMA: bool>(x: F) -> F {
    ln_plus::<F, FMA>(x, F::zero())
}

/// `ln(1 + x) + extra`. The quotient compensates for the rounding error of `1 + x`.
#[inline(always)]
fn ln_1p_plus<F: Ieee, const FMA: bool>(x: F, extra: F) -> F {
    let sum = F::one() + x;
    ln_plus::<F, FMA>(sum, (x - (sum - F::one())) / sum + extra)
}

#[inline(always)]
pub(crate) fn ln_1p<F: Ieee, const FMA: bool>(x: F) -> F {
    ln_1p_plus::<F, FMA>(x, F::zero()).with_sign_of(x)
}

/// Above this, `x * x + 1` rounds to `x * x`.
const ASYMPTOTIC_THRESHOLD: f64 = 1e9;

/// `ln(1 + near)`, or `ln(2 x)` above `ASYMPTOTIC_THRESHOLD`, where the square of `x` may overflow.
#[inline(always)]
fn ln_1p_or_doubled<F: Ieee, const FMA: bool>(x: F, argument: F) -> F {
    let is_asymptotic = x > F::of(ASYMPTOTIC_THRESHOLD);
    ln_1p_plus::<F, FMA>(
        select(is_asymptotic, x - F::one(), argument),
        select(is_asymptotic, F::LN_2(), F::zero()),
    )
}

#[inline(always)]
pub(crate) fn asinh<F: Ieee, const FMA: bool>(x: F) -> F {
    let argument = x.abs() + x * x / (F::one() + (F::one() + x * x).sqrt());
    ln_1p_or_doubled::<F, FMA>(x.abs(), argument).with_sign_of(x)
}

#[inline(always)]
pub(crate) fn acosh<F: Ieee, const FMA: bool>(x: F) -> F {
    let t = select(x < F::one(), F::nan(), x - F::one());
    ln_1p_or_doubled::<F, FMA>(x, t + mul_add::<F, FMA>(t, t, t + t).sqrt())
}

#[inline(always)]
pub(crate) fn atanh<F: Ieee, const FMA: bool>(x: F) -> F {
    let ratio = (x.abs() + x.abs()) / (F::one() - x.abs());
    (F::of(0.5) * ln_1p_plus::<F, FMA>(ratio, F::zero())).with_sign_of(x)
}

#[inline(always)]
pub(crate) fn logaddexp<F: Ieee, const FMA: bool>(a: F, b: F) -> F {
    // The difference of equal infinities would be NaN.
    let distance = select(a == b, F::zero(), (a - b).abs());
    select(a > b, a, b) + ln_1p::<F, FMA>(exp::<F, FMA>(-distance))
}

#[inline(always)]
pub(crate) fn log2<F: Ieee, const FMA: bool>(x: F) -> F {
    let (mantissa, exponent) = x.split_exponent();
    select_special_case(
        x,
        mul_add::<F, FMA>(
            ln_near_one::<F, FMA>(mantissa, F::zero()),
            F::LOG2_E(),
            exponent,
        ),
    )
}

// `log10` and `pow` must be exact in cases such as `log10(1000) = 3`. For `f32` they use a logarithm in
// `f64`. `f64` has no wider type, so it calls the platform's function.

/// The logarithm of a positive, finite `f32`, to about 35 bits.
#[inline(always)]
fn ln_in_f64<F: Ieee, const FMA: bool>(x: F) -> f64 {
    let (mantissa, exponent) = x.split_exponent();
    let s = (mantissa.as_f64() - 1.0) / (mantissa.as_f64() + 1.0);
    let series = polynomial::<f64, FMA>(
        &[
            2.0 / 13.0,
            2.0 / 11.0,
            2.0 / 9.0,
            2.0 / 7.0,
            2.0 / 5.0,
            2.0 / 3.0,
            2.0,
        ],
        s * s,
    );
    mul_add::<f64, FMA>(exponent.as_f64(), core::f64::consts::LN_2, s * series)
}

#[inline(always)]
pub(crate) fn log10<F: Ieee, const FMA: bool>(x: F) -> F {
    if F::IS_SINGLE {
        select_special_case(
            x,
            F::of(ln_in_f64::<F, FMA>(x) * core::f64::consts::LOG10_E),
        )
    } else {
        x.log10()
    }
}

#[inline(always)]
pub(crate) fn pow<F: Ieee, const FMA: bool>(x: F, y: F) -> F {
    if !F::IS_SINGLE {
        return x.powf(y);
    }
    let logarithm = select_special_case(x.abs().as_f64(), ln_in_f64::<F, FMA>(x.abs()));
    let magnitude = F::of(exp_for_f32::<FMA>(y.as_f64() * logarithm));
    let magnitude = select(
        (y == F::zero()) | (x.abs() == F::one()),
        F::one(),
        magnitude,
    );
    let is_integer = round(y) == y;
    let half_exponent = y * F::of(0.5);
    let signed = select(
        is_integer & (round(half_exponent) != half_exponent),
        magnitude.with_sign_of(x),
        magnitude,
    );
    select(
        (x < F::zero()) & (x > F::neg_infinity()) & !is_integer,
        F::nan(),
        signed,
    )
}
