//! Exact scaling by powers of two, and the ranges that need none.

use crate::element::Float;

/// `floor(log2(|x|))`, or `None` if `x` is zero or not finite.
#[inline]
pub(super) fn get_exponent(x: f64) -> Option<i32> {
    let bits = x.abs().to_bits();
    match bits >> 52 {
        0x7ff => None,
        0 => bits.checked_ilog2().map(|log| log as i32 - 1074),
        biased => Some(biased as i32 - 1023),
    }
}

/// The largest of the exponents, or 0 if all are `None`.
#[inline]
pub(super) fn get_max_exponent(exponents: impl Iterator<Item = Option<i32>>) -> i32 {
    exponents.flatten().max().unwrap_or(0)
}

#[inline(always)]
const fn get_power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// `x * 2^exponent`, for any `exponent`.
#[inline]
pub(super) fn scale(x: f64, exponent: i32) -> f64 {
    if exponent.abs() <= 1022 {
        return x * get_power_of_two(exponent);
    }
    let exponent = exponent.clamp(-3000, 3000);
    let third = get_power_of_two(exponent / 3);
    x * third * third * get_power_of_two(exponent - exponent / 3 * 2)
}

/// Whether `pivot` is in the middle third of the exponent range, where underflow cannot affect it.
#[inline(always)]
pub(super) fn is_in_safe_range<T: Float>(pivot: T) -> bool {
    let exponent = if size_of::<T>() == 8 { 300 } else { 40 };
    (pivot.abs() > T::from_f64(get_power_of_two(-exponent)))
        & (pivot.abs() < T::from_f64(get_power_of_two(exponent)))
}

/// Whether any element is nonzero, but so small that its rounding error underflows.
#[inline(always)]
pub(super) fn has_tiny_element<T: Float>(elements: &[T]) -> bool {
    let limit = T::min_positive_value() / T::epsilon();
    elements
        .iter()
        .fold(false, |any, x| any | ((x.abs() < limit) & !x.is_zero()))
}
