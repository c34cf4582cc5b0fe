//! `exp`, and the functions that are built on it.

use super::ieee::{Ieee, clamp_max, mul_add, polynomial, select};

/// `(q, n + bias + ROUNDING_SHIFT)` with `exp(x) = (1 + q) * 2^n`.
#[inline(always)]
fn reduce_range<F: Ieee, const FMA: bool>(x: F, bias: F) -> (F, F) {
    reduce_range_with::<F, FMA>(x, bias, F::LN_2_PARTS)
}

#[inline(always)]
fn reduce_range_with<F: Ieee, const FMA: bool>(x: F, bias: F, ln_2_parts: &[F]) -> (F, F) {
    let rounded = mul_add::<F, FMA>(x, F::LOG2_E(), F::ROUNDING_SHIFT + bias);
    let n = rounded - (F::ROUNDING_SHIFT + bias);
    let mut r = x;
    for &part in ln_2_parts {
        r = mul_add::<F, FMA>(n, -part, r);
    }
    (
        mul_add::<F, FMA>(r * r, polynomial::<F, FMA>(F::EXP, r), r),
        rounded,
    )
}

/// `exp(x) * scale`. The power of two is applied as two factors, so that only the result can overflow or
/// be subnormal.
#[inline(always)]
fn scaled_exp<F: Ieee, const FMA: bool>(x: F, scale: F) -> F {
    let (low, high) = F::EXP_RANGE;
    let (q, rounded) =
        reduce_range::<F, FMA>(clamp_max(select(x < low, low, x), high), F::BIAS + F::BIAS);
    let (a, b) = rounded.powers_of_two();
    mul_add::<F, FMA>(q, a, a) * (b * scale)
}

#[inline(always)]
pub(crate) fn exp<F: Ieee, const FMA: bool>(x: F) -> F {
    scaled_exp::<F, FMA>(x, F::one())
}

/// The scale factor of `softmax_exp`.
pub(crate) const SOFTMAX_EXP_SCALE: f64 = (1u64 << 60) as f64;

/// `exp(x) * SOFTMAX_EXP_SCALE`, for `x <= 0`. It is never subnormal, so it needs fewer instructions
/// than `exp`, and masked scores do not take the slow path that some CPUs have for underflow.
#[inline(always)]
pub(crate) fn softmax_exp<F: Ieee, const FMA: bool>(x: F) -> F {
    // `x` is a difference, so its rounding error exceeds what a second part of `ln(2)` would correct.
    let single_part = [F::LN_2()];
    let bias = F::BIAS + F::of(60.0);
    let (q, rounded) =
        reduce_range_with::<F, FMA>(x, bias, if FMA { &single_part } else { F::LN_2_PARTS });
    let power = rounded.power_of_two();
    select(
        x < F::EXP_RANGE.0,
        F::zero(),
        mul_add::<F, FMA>(q, power, power),
    )
}

/// The scale factor of `exp_times_scale`.
pub(super) const EXP_SCALE: f64 = (1u128 << 100) as f64;

/// `exp(x) * EXP_SCALE` for `x <= 0`, so that a factor can be applied before the result underflows. `x`
/// is clamped so low that the unscaled result rounds to 0 with any factor under a million.
#[inline(always)]
pub(super) fn exp_times_scale<F: Ieee, const FMA: bool>(x: F) -> F {
    let lowest = F::EXP_RANGE.0 - F::of(16.0);
    let (q, rounded) =
        reduce_range::<F, FMA>(select(x < lowest, lowest, x), F::BIAS + F::of(100.0));
    let power = rounded.power_of_two();
    mul_add::<F, FMA>(q, power, power)
}

/// `expm1`, for an `x` whose `exp` is a normal number.
#[inline(always)]
fn expm1_in_range<F: Ieee, const FMA: bool>(x: F) -> F {
    let (q, rounded) = reduce_range::<F, FMA>(x, F::BIAS);
    let power = rounded.power_of_two();
    mul_add::<F, FMA>(q, power, power - F::one())
}

/// Above this, `exp(-x)` is negligible relative to 1, even in `f64`.
const SATURATION_THRESHOLD: f64 = 40.0;

#[inline(always)]
pub(crate) fn expm1<F: Ieee, const FMA: bool>(x: F) -> F {
    let threshold = F::of(SATURATION_THRESHOLD);
    let small_case = select(x < -threshold, -F::one(), expm1_in_range::<F, FMA>(x));
    select(x > threshold, exp::<F, FMA>(x), small_case).with_sign_of(x)
}

/// With `x = n ln(2) / 2 + r`, the addition formula needs only `2^n` and the tanh of the small `r`. One
/// part of `ln(2)` is enough, as tanh shrinks any error in its argument.
#[inline(always)]
pub(crate) fn tanh<F: Ieee, const FMA: bool>(x: F) -> F {
    let limit = F::of(SATURATION_THRESHOLD / 2.0);
    let one = F::one();
    let x = clamp_max(select(x < -limit, -limit, x), limit);
    let rounded = mul_add::<F, FMA>(x, F::LOG2_E() + F::LOG2_E(), F::ROUNDING_SHIFT + F::BIAS);
    let r = mul_add::<F, FMA>(
        rounded - (F::ROUNDING_SHIFT + F::BIAS),
        F::LN_2() * F::of(-0.5),
        x,
    );
    let small_case = r * mul_add::<F, FMA>(r * r, polynomial::<F, FMA>(F::TANH, r * r), one);
    // Subtracting `one_minus_power`, instead of adding `2^n - 1`, preserves the sign of -0.
    let one_plus_power = one + rounded.power_of_two();
    let one_minus_power = one - rounded.power_of_two();
    mul_add::<F, FMA>(small_case, one_plus_power, -one_minus_power)
        / mul_add::<F, FMA>(small_case, -one_minus_power, one_plus_power)
}

/// `exp(|x|) / 2`, which overflows slightly later than `exp`.
#[inline(always)]
fn half_exp<F: Ieee, const FMA: bool>(x: F) -> F {
    scaled_exp::<F, FMA>(x.abs(), F::of(0.5))
}

#[inline(always)]
pub(crate) fn sinh<F: Ieee, const FMA: bool>(x: F) -> F {
    let t = expm1_in_range::<F, FMA>(x.abs());
    let small_case = F::of(0.5) * (t + t / (t + F::one()));
    select(
        x.abs() > F::of(SATURATION_THRESHOLD),
        half_exp::<F, FMA>(x),
        small_case,
    )
    .with_sign_of(x)
}

#[inline(always)]
pub(crate) fn cosh<F: Ieee, const FMA: bool>(x: F) -> F {
    let half = half_exp::<F, FMA>(x);
    half + F::of(0.25) / half
}

#[inline(always)]
pub(crate) fn sigmoid<F: Ieee, const FMA: bool>(x: F) -> F {
    let exponential = exp::<F, FMA>(-x.abs());
    select(x < F::zero(), exponential, F::one()) / (F::one() + exponential)
}

#[inline(always)]
pub(crate) fn erf<F: Ieee, const FMA: bool>(x: F) -> F {
    let magnitude = clamp_max(x.abs(), F::ERF_LIMIT);
    let small_case = mul_add::<F, FMA>(
        magnitude,
        polynomial::<F, FMA>(F::ERF, magnitude * magnitude),
        magnitude,
    );
    let large_case =
        -expm1_in_range::<F, FMA>(polynomial::<F, FMA>(F::LOG_ERFC, magnitude - F::one()));
    select(magnitude < F::one(), small_case, large_case).with_sign_of(x)
}

/// `max(x, 0)` minus `|x|` times the normal distribution's tail beyond `|x|`.
#[inline(always)]
pub(crate) fn gelu<F: Ieee, const FMA: bool>(x: F) -> F {
    let magnitude = select(x.abs() < F::TAIL_LIMIT, x.abs(), F::zero());
    // Twice the tail is `2^(magnitude * slope)`, so the bias is reduced by 1.
    let slope = polynomial::<F, FMA>(F::LOG2_TAIL, magnitude);
    let shift = F::ROUNDING_SHIFT + F::BIAS - F::one();
    let rounded = mul_add::<F, FMA>(magnitude, slope, shift);
    let r = mul_add::<F, FMA>(magnitude, slope, shift - rounded);
    let fractional_power = mul_add::<F, FMA>(r, polynomial::<F, FMA>(F::EXP2, r), F::one());
    mul_add::<F, FMA>(
        -(magnitude * rounded.power_of_two()),
        fractional_power,
        select(x < F::zero(), F::zero(), x),
    )
}

/// `exp` to about 32 bits, for a result that is rounded to `f32`.
#[inline(always)]
pub(super) fn exp_for_f32<const FMA: bool>(x: f64) -> f64 {
    let x = clamp_max(select(x < -200.0, -200.0, x), 200.0);
    let rounded = mul_add::<f64, FMA>(
        x,
        core::f64::consts::LOG2_E,
        f64::ROUNDING_SHIFT + f64::BIAS,
    );
    let r = mul_add::<f64, FMA>(
        rounded - (f64::ROUNDING_SHIFT + f64::BIAS),
        -core::f64::consts::LN_2,
        x,
    );
    let taylor = [
        1.0 / 40320.0,
        1.0 / 5040.0,
        1.0 / 720.0,
        1.0 / 120.0,
        1.0 / 24.0,
        1.0 / 6.0,
        0.5,
        1.0,
        1.0,
    ];
    polynomial::<f64, FMA>(&taylor, r) * rounded.power_of_two()
}
