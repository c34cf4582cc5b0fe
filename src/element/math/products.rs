//! Products and quotients whose intermediates neither overflow, underflow nor cancel.

use super::ieee::{Ieee, select};
use num_complex::Complex64;
use num_traits::Float;

/// `a * b / c`. If the product is out of range, the factor that caused it is divided first.
#[inline(always)]
pub(crate) fn mul_div<F: Ieee>(a: F, b: F, c: F) -> F {
    let product = a * b;
    let overflows = product.abs() == F::infinity();
    let is_out_of_range = overflows | (product.abs() < F::min_positive_value());
    let is_a_first = (a.abs() > b.abs()) == overflows;
    let dividend = select(is_out_of_range, select(is_a_first, a, b), product);
    dividend / c * select(is_out_of_range, select(is_a_first, b, a), F::one())
}

/// `a * b - c * d` to a few ULP, in a form that vectorises, or NaN where that takes
/// [`subtract_products`].
#[inline(always)]
pub(crate) fn try_subtract_products<F: Ieee, const FMA: bool>([a, b, c, d]: [F; 4]) -> F {
    if FMA {
        // Kahan's algorithm: the second term is the rounding error of `c * d`.
        let product = c * d;
        a.mul_add(b, -product) + c.mul_add(-d, product)
    } else if F::IS_SINGLE {
        F::of(a.as_f64() * b.as_f64() - c.as_f64() * d.as_f64())
    } else {
        let difference = a * b - c * d;
        let is_accurate =
            (difference.abs() < F::infinity()) & (difference.abs() >= (a * b).abs() * F::of(0.25));
        select(is_accurate, difference, F::nan())
    }
}

/// `a * b - c * d` for any operands.
#[cold]
#[inline(never)]
pub(crate) fn subtract_products(operands @ [a, b, c, d]: [f64; 4]) -> f64 {
    if !operands.iter().all(|x| x.is_finite()) {
        return a * b - c * d;
    }
    let (mantissa, exponent) = subtract_split_products(operands);
    scale_by_power_of_two(mantissa, exponent)
}

/// `a * b - c * d` of finite operands, as a mantissa and a binary exponent.
fn subtract_split_products(operands: [f64; 4]) -> (f64, i32) {
    let [a, b, c, d] = operands.map(|x| match x.abs().split_exponent() {
        // Low enough that a product with zero never sets the common exponent.
        _ if x == 0.0 => (x, -5000),
        (mantissa, exponent) => (mantissa.copysign(x), exponent as i32),
    });
    let exponent = (a.1 + b.1).max(c.1 + d.1);
    let aligned = [
        scale_by_power_of_two(a.0, a.1 + b.1 - exponent),
        b.0,
        scale_by_power_of_two(c.0, c.1 + d.1 - exponent),
        d.0,
    ];
    (try_subtract_products::<f64, true>(aligned), exponent)
}

/// `x * 2^exponent`, in three factors that are all normal numbers.
fn scale_by_power_of_two(x: f64, exponent: i32) -> f64 {
    let exponent = exponent.clamp(-3000, 3000);
    let factors = [exponent / 3, exponent / 3, exponent - exponent / 3 * 2];
    factors.into_iter().fold(x, |x, factor| {
        x * f64::from_bits(((factor + 1023) as u64) << 52)
    })
}

/// Whether the textbook quotient of two complex numbers, whose parts are `F`s, stays in the range of
/// `f64`.
#[inline(always)]
pub(crate) fn is_quotient_in_range<F: Ieee>(dividend: Complex64, divisor: Complex64) -> bool {
    let is_in_range = |x: f64| match F::IS_SINGLE {
        true => x.abs() < f64::INFINITY,
        false => (x.abs() < 1e150) & ((x.abs() > 1e-150) | (x == 0.0)),
    };
    (divisor.norm_sqr() > 0.0)
        & is_in_range(dividend.re)
        & is_in_range(dividend.im)
        & is_in_range(divisor.re)
        & is_in_range(divisor.im)
}

#[cold]
#[inline(never)]
pub(crate) fn divide_extreme_complex(dividend: Complex64, divisor: Complex64) -> Complex64 {
    let Complex64 { re: a, im: b } = dividend;
    let Complex64 { re: c, im: d } = divisor;
    if d == 0.0 {
        return dividend.unscale(c);
    }
    if !(dividend.is_finite() && divisor.is_finite()) {
        // Only directions matter now: a finite number over an infinite one is 0, and the reverse is
        // infinite.
        let get_direction = |z: Complex64| {
            let [re, im] = [z.re, z.im].map(|x| match z.is_finite() {
                true => x / z.re.abs().max(z.im.abs()).max(f64::MIN_POSITIVE),
                false if x.is_finite() => 0.0,
                false => Float::signum(x),
            });
            Complex64::new(re, im)
        };
        let magnitude = match (dividend.is_finite(), divisor.is_finite()) {
            (true, _) => 0.0,
            (_, true) => f64::INFINITY,
            _ => f64::NAN,
        };
        return (get_direction(dividend) * get_direction(divisor).conj()).scale(magnitude);
    }
    let (norm, norm_exponent) = subtract_split_products([c, c, -d, d]);
    let [re, im] = [[a, c, -b, d], [b, c, a, d]].map(|operands| {
        let (mantissa, exponent) = subtract_split_products(operands);
        scale_by_power_of_two(mantissa / norm, exponent - norm_exponent)
    });
    Complex64::new(re, im)
}
