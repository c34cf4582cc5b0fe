//! The activations that are built on the sigmoid, and the derivatives of all smooth ones.

use super::exponential::{EXP_SCALE, exp_times_scale};
use super::ieee::{Ieee, clamp_max, mul_add, polynomial, select};

/// Beyond this magnitude, every activation is linear or constant in `f64` too.
pub(crate) const SATURATION_LIMIT: f64 = 1000.0;

/// `gelu_tanh(x)` is `x * sigmoid(GELU_LINEAR * x + GELU_CUBIC * x^3)`, which does not cancel as
/// `1 + tanh` does.
pub(crate) const GELU_LINEAR: f64 = core::f64::consts::SQRT_2 * core::f64::consts::FRAC_2_SQRT_PI;
pub(crate) const GELU_CUBIC: f64 = GELU_LINEAR * 0.044715;

/// The density of the standard normal distribution at 0.
pub(crate) const NORMAL_PEAK: f64 = GELU_LINEAR / 4.0;

/// Clamps `x` to `-limit..=limit`. NaN propagates.
#[inline(always)]
fn clamp_magnitude<F: Ieee>(x: F, limit: F) -> F {
    clamp_max(select(x < -limit, -limit, x), limit)
}

/// `x * sigmoid(u)`, where `u` has the sign of `x` and at least its magnitude. The product can be
/// representable where the sigmoid underflows.
#[inline(always)]
fn multiply_by_sigmoid<F: Ieee, const FMA: bool>(x: F, u: F) -> F {
    let scaled = exp_times_scale::<F, FMA>(-u.abs());
    let unscale = F::of(1.0 / EXP_SCALE);
    let lowest = F::of(-SATURATION_LIMIT);
    let negative = select(x < lowest, lowest, x) * scaled * unscale;
    select(x < F::zero(), negative, x) / mul_add::<F, FMA>(scaled, unscale, F::one())
}

/// The derivative of `x * sigmoid(u)`, where `log_slope` is `x * du/dx`.
#[inline(always)]
fn differentiate_sigmoid_product<F: Ieee, const FMA: bool>(u: F, log_slope: F) -> F {
    let scaled = exp_times_scale::<F, FMA>(-u.abs());
    let unscale = F::of(1.0 / EXP_SCALE);
    let divisor = mul_add::<F, FMA>(scaled, unscale, F::one());
    let is_negative = u < F::zero();
    let tail = (log_slope + select(is_negative, divisor, F::zero())) * scaled * unscale;
    (tail + select(is_negative, F::zero(), divisor)) / (divisor * divisor)
}

#[inline(always)]
pub(crate) fn silu<F: Ieee, const FMA: bool>(x: F) -> F {
    multiply_by_sigmoid::<F, FMA>(x, x)
}

#[inline(always)]
pub(crate) fn gelu_tanh<F: Ieee, const FMA: bool>(x: F) -> F {
    let u = x * mul_add::<F, FMA>(x * x, F::of(GELU_CUBIC), F::of(GELU_LINEAR));
    multiply_by_sigmoid::<F, FMA>(x, u)
}

/// `factor * sigmoid(x) * sigmoid(-x)`. In terms of the output it would cancel for a large `x`.
#[inline(always)]
fn scale_sigmoid_derivative<F: Ieee, const FMA: bool>(x: F, factor: f64) -> F {
    let scaled = exp_times_scale::<F, FMA>(-x.abs());
    let divisor = mul_add::<F, FMA>(scaled, F::of(1.0 / EXP_SCALE), F::one());
    scaled * F::of(factor / EXP_SCALE) / (divisor * divisor)
}

#[inline(always)]
pub(crate) fn sigmoid_derivative<F: Ieee, const FMA: bool>(x: F) -> F {
    scale_sigmoid_derivative::<F, FMA>(x, 1.0)
}

#[inline(always)]
pub(crate) fn tanh_derivative<F: Ieee, const FMA: bool>(x: F) -> F {
    scale_sigmoid_derivative::<F, FMA>(x + x, 4.0)
}

#[inline(always)]
pub(crate) fn silu_derivative<F: Ieee, const FMA: bool>(x: F) -> F {
    differentiate_sigmoid_product::<F, FMA>(x, clamp_magnitude(x, F::of(SATURATION_LIMIT)))
}

#[inline(always)]
pub(crate) fn gelu_tanh_derivative<F: Ieee, const FMA: bool>(x: F) -> F {
    // The sigmoid has saturated by 30. With a higher limit, the cubic term would amplify the clamped
    // result of `exp_times_scale`.
    let x = clamp_magnitude(x, F::of(30.0));
    let u = x * mul_add::<F, FMA>(x * x, F::of(GELU_CUBIC), F::of(GELU_LINEAR));
    let log_slope = x * mul_add::<F, FMA>(x * x, F::of(3.0 * GELU_CUBIC), F::of(GELU_LINEAR));
    differentiate_sigmoid_product::<F, FMA>(u, log_slope)
}

/// The normal distribution function plus `x` times its density. `exp(-x^2 / 2)` is factored out of
/// both, so the error is relative in the lower tail too.
#[inline(always)]
pub(crate) fn gelu_derivative<F: Ieee, const FMA: bool>(x: F) -> F {
    let magnitude = clamp_max(x.abs(), F::of(40.0));
    let inverse = (magnitude + F::of(4.0)).recip();
    let tail = polynomial::<F, FMA>(F::SCALED_TAIL, (magnitude - F::of(4.0)) * inverse) * inverse;
    let scaled = exp_times_scale::<F, FMA>(magnitude * magnitude * F::of(-0.5));
    let negative =
        mul_add::<F, FMA>(magnitude, F::of(-NORMAL_PEAK), tail) * scaled * F::of(1.0 / EXP_SCALE);
    select(x < F::zero(), negative, F::one() - negative)
}
