//! A product of pivots that overflows or underflows only if its final value does.

use super::scaling::{get_exponent, is_in_safe_range, scale};

/// The number `mantissa * 2^exponent`.
#[derive(Clone, Copy)]
pub(super) struct Determinant {
    mantissa: f64,
    exponent: i32,
}

impl Determinant {
    /// The product of `pivots`, negated if the permutation `is_odd`. It stops at a zero pivot,
    /// because a blocked factorisation leaves NaN after one.
    #[inline(always)]
    pub(super) fn new(is_odd: bool, pivots: impl Iterator<Item = f64>) -> Self {
        let mut product = Self {
            mantissa: if is_odd { -1.0 } else { 1.0 },
            exponent: 0,
        };
        for pivot in pivots {
            if pivot == 0.0 {
                product.mantissa = 0.0;
                break;
            }
            product.multiply(pivot);
        }
        product
    }

    #[inline(always)]
    pub(super) fn multiply(&mut self, factor: f64) {
        let factor = self.extract_exponent(factor);
        self.mantissa = self.extract_exponent(self.mantissa * factor);
    }

    #[inline(always)]
    fn extract_exponent(&mut self, value: f64) -> f64 {
        if is_in_safe_range(value) {
            return value;
        }
        core::hint::cold_path();
        let exponent = get_exponent(value).unwrap_or(0);
        self.exponent += exponent;
        scale(value, -exponent)
    }

    /// The product times `factor * 2^exponent`.
    #[inline(always)]
    pub(super) fn get_scaled(mut self, factor: f64, exponent: i32) -> f64 {
        self.multiply(factor);
        scale(self.mantissa, self.exponent + exponent)
    }

    #[inline(always)]
    pub(super) fn get_value(self) -> f64 {
        scale(self.mantissa, self.exponent)
    }
}
