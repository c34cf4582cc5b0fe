//! Algebraic functions, which need no polynomial approximation.

use super::ieee::{Ieee, select};

#[inline(always)]
pub(crate) fn hypot<F: Ieee>(x: F, y: F) -> F {
    // Scaling by a power of two is exact, and keeps the squares of an `f64` in range.
    let a = x.as_f64();
    let b = y.as_f64();
    let largest = select(a.abs() > b.abs(), a.abs(), b.abs());
    let [scale_up, scale_down] =
        [1023 + 600, 1023 - 600].map(|exponent: u64| f64::from_bits(exponent << 52));
    let (scale, inverse_scale) = match F::IS_SINGLE {
        true => (1.0, 1.0),
        false => select(
            largest > 1e150,
            (scale_down, scale_up),
            select(largest < 1e-140, (scale_up, scale_down), (1.0, 1.0)),
        ),
    };
    let a = a * scale;
    let b = b * scale;
    let is_infinite = (x.abs() == F::infinity()) | (y.abs() == F::infinity());
    select(
        is_infinite,
        F::infinity(),
        F::of(num_traits::Float::sqrt(a * a + b * b) * inverse_scale),
    )
}

/// Whether `fast_fmod` is inexact for `x` and `y`.
#[inline(always)]
pub(crate) fn needs_slow_fmod<F: Ieee>(x: F, y: F) -> bool {
    F::IS_SINGLE && !((x.abs() < y.abs() * F::of(1e8)) & (y.abs() < F::infinity()))
}

/// Rust's `%`. For two `f32`s with a small quotient, `f64` arithmetic is exact and needs no library
/// call.
#[inline(always)]
pub(crate) fn fast_fmod<F: Ieee>(x: F, y: F) -> F {
    let a = x.as_f64();
    let b = y.as_f64();
    if F::IS_SINGLE {
        F::of(a - num_traits::Float::trunc(a / b) * b).with_sign_of(x)
    } else {
        x % y
    }
}
