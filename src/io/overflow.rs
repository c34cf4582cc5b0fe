//! The check that a conversion between element types does not overflow.

use super::error::{Result, fail};
use crate::element::{DType, Primitive, with_dtype};
use crate::tensor::AnyTensor;
use num_complex::Complex64;

/// The values that convert to an element type without overflow.
#[derive(Clone, Copy)]
struct Range {
    /// The inclusive bounds for an integer.
    integers: [i128; 2],
    /// The exclusive bounds for a finite float.
    floats: [f64; 2],
    is_float: bool,
    is_complex: bool,
}

impl Range {
    fn of(dtype: DType) -> Self {
        let bit_count = 8 * dtype.size() as u32;
        // The smallest magnitude that rounds to infinity: the largest finite value plus half a unit in the last place.
        let compute_limit = |max_exponent: i32, digits: i32| {
            2f64.powi(max_exponent) - 2f64.powi(max_exponent - digits - 1)
        };
        use DType::*;
        let range = match dtype {
            Bool => Self::of_integer(0, 1),
            I8 | I16 | I32 | I64 => {
                Self::of_integer(-1 << (bit_count - 1), (1 << (bit_count - 1)) - 1)
            }
            U8 | U16 | U32 | U64 => Self::of_integer(0, (1 << bit_count) - 1),
            F16 => Self::of_float(compute_limit(16, 11)),
            Bf16 => Self::of_float(compute_limit(128, 8)),
            F32 | Complex32 => Self::of_float(compute_limit(128, 24)),
            F64 | Complex64 => Self::of_float(f64::INFINITY),
        };
        Self {
            is_complex: matches!(dtype, Complex32 | Complex64),
            ..range
        }
    }

    fn of_integer(min: i128, max: i128) -> Self {
        Self {
            integers: [min, max],
            // A float is truncated toward zero. `i64::MIN - 1` rounds back to `i64::MIN`, so `next_down` bounds that.
            floats: [
                ((min - 1) as f64).min((min as f64).next_down()),
                (max + 1) as f64,
            ],
            is_float: false,
            is_complex: false,
        }
    }

    fn of_float(limit: f64) -> Self {
        Self {
            integers: [1 - limit as i128, limit as i128 - 1],
            floats: [-limit, limit],
            is_float: true,
            is_complex: false,
        }
    }

    fn includes(&self, other: &Self) -> bool {
        if other.is_float {
            self.is_float && other.floats[1] <= self.floats[1]
        } else {
            self.integers[0] <= other.integers[0] && other.integers[1] <= self.integers[1]
        }
    }

    #[inline(always)]
    fn contains<T: Primitive>(&self, value: T) -> bool {
        let contains_integer = |value| (self.integers[0]..=self.integers[1]).contains(&value);
        // Without short circuits, so that the loop around it vectorises.
        let contains_float = |value: f64| {
            ((self.floats[0] < value) & (value < self.floats[1]))
                | (self.is_float & !value.is_finite())
        };
        match const { DType::of::<T>() } {
            DType::F16 | DType::Bf16 | DType::F32 | DType::F64 => contains_float(value.cast()),
            DType::Complex32 | DType::Complex64 => {
                let value: Complex64 = value.cast();
                contains_float(value.re) & (!self.is_complex | contains_float(value.im))
            }
            DType::U64 => contains_integer(value.cast::<u64>().into()),
            _ => contains_integer(value.cast::<i64>().into()),
        }
    }
}

/// Fails if an element of `array` would wrap, saturate or become infinite when it is cast to `target`.
pub(super) fn check_overflow(array: &AnyTensor, target: DType) -> Result<()> {
    let range = Range::of(target);
    if target == DType::Bool || range.includes(&Range::of(array.dtype())) {
        return Ok(());
    }
    match with_dtype!(array.dtype(), T => find_overflow::<T>(array, range)) {
        None => Ok(()),
        Some(element) => fail!(
            Mismatch,
            "converting {} to {target} would overflow: {element} is out of range",
            array.dtype()
        ),
    }
}

/// The first element outside `range`, as text.
fn find_overflow<T: Primitive>(array: &AnyTensor, range: Range) -> Option<String> {
    let elements = array.read::<T>();
    let contains_all = |elements: &[T]| {
        elements
            .iter()
            .fold(true, |all, &element| all & range.contains(element))
    };
    if elements.as_slice().is_some_and(contains_all) {
        return None;
    }
    let element = elements.iter().find(|&&element| !range.contains(element))?;
    Some(format!("{element:?}"))
}
