//! The trigonometric functions and their inverses.

use super::ieee::{Ieee, mul_add, polynomial, select};

/// Whether `sin`, `cos` and `tan` need the platform's exact reduction for this angle.
#[inline(always)]
pub(crate) fn is_huge_angle<F: Ieee>(x: F) -> bool {
    x.abs() > F::ANGLE_LIMIT
}

/// Reduces `|x|` to `r = |x| - n * pi / 2`. Returns `sin(r)`, `cos(r)` and `n + ROUNDING_SHIFT`.
#[inline(always)]
fn reduce_angle<F: Ieee, const FMA: bool>(x: F) -> (F, F, F) {
    let rounded = mul_add::<F, FMA>(x.abs(), F::FRAC_2_PI(), F::ROUNDING_SHIFT);
    let n = rounded - F::ROUNDING_SHIFT;
    let mut r = x.abs();
    for &part in F::HALF_PI_PARTS {
        r = mul_add::<F, FMA>(n, -part, r);
    }
    let sine = mul_add::<F, FMA>(r * (r * r), polynomial::<F, FMA>(F::SIN, r * r), r);
    let cosine = mul_add::<F, FMA>(r * r, polynomial::<F, FMA>(F::COS, r * r), F::one());
    (sine, cosine, rounded)
}

/// Extends an odd function from its `value` at `|x|` to `x`.
#[inline(always)]
fn apply_odd_symmetry<F: Ieee>(value: F, x: F) -> F {
    value * F::one().with_sign_of(x)
}

#[inline(always)]
pub(crate) fn sin<F: Ieee, const FMA: bool>(x: F) -> F {
    let (sine, cosine, quadrant) = reduce_angle::<F, FMA>(x);
    let value = select(quadrant.has_bit(0), cosine, sine);
    apply_odd_symmetry(select(quadrant.has_bit(1), -value, value), x)
}

#[inline(always)]
pub(crate) fn cos<F: Ieee, const FMA: bool>(x: F) -> F {
    let (sine, cosine, quadrant) = reduce_angle::<F, FMA>(x);
    let value = select(quadrant.has_bit(0), -sine, cosine);
    select(quadrant.has_bit(1), -value, value)
}

#[inline(always)]
pub(crate) fn tan<F: Ieee, const FMA: bool>(x: F) -> F {
    let (sine, cosine, quadrant) = reduce_angle::<F, FMA>(x);
    apply_odd_symmetry(
        select(quadrant.has_bit(0), -cosine, sine) / select(quadrant.has_bit(0), sine, cosine),
        x,
    )
}

#[inline(always)]
pub(crate) fn atan2<F: Ieee, const FMA: bool>(y: F, x: F) -> F {
    let is_steep = y.abs() > x.abs();
    let smaller = select(is_steep, x, y).abs();
    let larger = select(is_steep, y, x).abs();
    // The quotient of two zeros or two infinities would be NaN.
    let t = select(
        smaller == larger,
        select(larger == F::zero(), larger, F::one()),
        smaller / larger,
    );
    let angle = mul_add::<F, FMA>(t * (t * t), polynomial::<F, FMA>(F::ATAN, t * t), t);
    let angle = select(is_steep, F::FRAC_PI_2() - angle, angle);
    select(F::one().with_sign_of(x) < F::zero(), F::PI() - angle, angle).with_sign_of(y)
}

#[inline(always)]
pub(crate) fn atan<F: Ieee, const FMA: bool>(x: F) -> F {
    atan2::<F, FMA>(x, F::one())
}

/// `sqrt(1 - x * x)`, without cancellation near 1.
#[inline(always)]
fn sqrt_one_minus_square<F: Ieee>(x: F) -> F {
    select(
        x.abs() < F::of(0.7),
        F::one() - x * x,
        (F::one() - x) * (F::one() + x),
    )
    .sqrt()
}

#[inline(always)]
pub(crate) fn asin<F: Ieee, const FMA: bool>(x: F) -> F {
    atan2::<F, FMA>(x, sqrt_one_minus_square(x))
}

#[inline(always)]
pub(crate) fn acos<F: Ieee, const FMA: bool>(x: F) -> F {
    atan2::<F, FMA>(sqrt_one_minus_square(x), x)
}
