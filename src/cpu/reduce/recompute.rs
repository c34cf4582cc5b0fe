//! Recomputes the results of a reduction whose accumulator overflowed or underflowed.

use super::group::Group;
use crate::element::{DType, Element, Extended, Primitive};
use crate::layout::AxisSet;
use crate::storage::Strided;
use num_complex::{Complex32, Complex64};

/// The smallest `f64` norm in which no square has lost significant bits to underflow.
pub(crate) const MIN_RELIABLE_NORM: f64 = 1e-140;

/// The reductions that have a slow path.
#[derive(Clone, Copy, PartialEq)]
pub enum Formula {
    Sum,
    Mean,
    Product,
    Norm,
}

/// A slab's partial sum that does not fit the element type.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "std"), allow(dead_code))]
pub struct Overflow {
    /// The index of the result.
    pub index: usize,
    pub sum: Extended,
}

/// Which part of a reduction a call computes. A graph reduces a large input slab by slab.
#[derive(Clone, Copy, Default)]
#[cfg_attr(not(feature = "std"), allow(dead_code))]
pub enum Stage<'a> {
    #[default]
    Whole,
    /// One slab. A mean returns its sum. A sum that overflows is passed to the callback, and stored as
    /// 0.
    Partial(&'a (dyn Fn(Overflow) + Sync)),
    /// The partial results of `count` elements each, and the reported sums in the order of `index`.
    Final {
        count: usize,
        overflows: &'a [Overflow],
    },
}

impl Stage<'_> {
    /// The divisor of a mean of `count` inputs.
    #[inline(always)]
    pub(crate) fn get_divisor(self, count: usize) -> usize {
        match self {
            Self::Whole => count,
            Self::Partial(_) => 1,
            Self::Final { count, .. } => count,
        }
    }

    #[inline(always)]
    pub(crate) fn has_overflows(self) -> bool {
        matches!(self, Self::Final { overflows, .. } if !overflows.is_empty())
    }
}

pub(crate) const fn is_real_float<T: Element>() -> bool {
    use DType::*;
    matches!(T::DTYPE, Some(F16 | Bf16 | F32 | F64))
}

pub(crate) const fn is_complex<T: Element>() -> bool {
    matches!(T::DTYPE, Some(DType::Complex32 | DType::Complex64))
}

/// Casts between two type parameters that are the same built-in type.
#[inline(always)]
pub(crate) fn reinterpret<Source: Element, Target: Element>(value: Source) -> Target {
    assert!(Source::DTYPE.is_some() && Source::DTYPE == Target::DTYPE);
    // SAFETY: `Element` is sealed and each built-in type has a unique `DTYPE`, so the types are equal.
    unsafe { core::mem::transmute_copy(&value) }
}

/// Evaluates `$body` with `$field` as the concrete type of the float or complex `$element`.
macro_rules! with_field {
    ($element:ty, $field:ident => $body:expr) => {
        with_field!($element, $field, $body, F16 half::f16, Bf16 half::bf16, F32 f32, F64 f64, Complex32 Complex32, Complex64 Complex64)
    };
    ($element:ty, $field:ident, $body:expr, $($variant:ident $type:ty),*) => {
        $(if const { matches!(<$element>::DTYPE, Some(DType::$variant)) } {
            type $field = $type;
            $body
        } else)* {
            unreachable!("only floats and complex numbers are recomputed")
        }
    };
}

/// The real and the imaginary part.
#[inline]
pub(crate) fn split_parts<T: Element>(value: T) -> [f64; 2] {
    let value = with_field!(T, F => Complex64::from_primitive(reinterpret::<T, F>(value)));
    [value.re, value.im]
}

#[inline]
pub(crate) fn join_parts<T: Element>([real, imaginary]: [f64; 2]) -> T {
    with_field!(T, F => reinterpret(F::from_complex(Complex64::new(real, imaginary))))
}

/// Recomputes the result at `index` of a reduction of `x` over `axes`, if it is unreliable.
#[cold]
#[inline(never)]
pub(crate) fn recompute_result<T: Element, Out: Element>(
    formula: Formula,
    stage: Stage,
    (x, axes): (Strided<T>, AxisSet),
    index: usize,
    result: Out,
) -> Out {
    let overflows = match stage {
        Stage::Final { overflows, .. } => {
            let remaining =
                &overflows[overflows.partition_point(|overflow| overflow.index < index)..];
            &remaining[..remaining.partition_point(|overflow| overflow.index == index)]
        }
        _ => &[],
    };
    let mut parts = split_parts(result);
    for part in 0..1 + usize::from(is_complex::<T>()) {
        if formula.is_reliable(parts[part]) && overflows.is_empty() {
            continue;
        }
        let group = Group::new(x, axes, index);
        let get_element = |index| split_parts(group.get(index))[part];
        let divisor = stage.get_divisor(group.len);
        let Some(value) =
            formula.evaluate(parts[part], group.len, &get_element, overflows, divisor)
        else {
            continue;
        };
        parts[part] = value.to_float();
        if let Stage::Partial(report_overflow) = stage
            && !split_parts(join_parts::<Out>(parts))[part].is_finite()
        {
            report_overflow(Overflow { index, sum: value });
            parts[part] = 0.0;
        }
    }
    join_parts(parts)
}

impl Formula {
    #[inline]
    pub(crate) fn is_reliable(self, result: f64) -> bool {
        result.is_finite()
            && match self {
                Self::Sum | Self::Mean => true,
                Self::Product => result != 0.0,
                Self::Norm => result >= MIN_RELIABLE_NORM,
            }
    }

    /// The reduction of `len` elements and `overflows`, or `None` if `result` is already correct because
    /// an element is NaN or is absorbing and equal to it.
    pub(crate) fn evaluate(
        self,
        result: f64,
        len: usize,
        get_element: &dyn Fn(usize) -> f64,
        overflows: &[Overflow],
        divisor: usize,
    ) -> Option<Extended> {
        let is_absorbing = self != Self::Norm && overflows.is_empty();
        if (0..len)
            .map(get_element)
            .any(|element| element.is_nan() || is_absorbing && element == result)
        {
            return None;
        }
        let term = |index| Extended::new(get_element(index));
        let sum = || {
            overflows
                .iter()
                .fold(Extended::sum(0..len, &term), |total, overflow| {
                    total + overflow.sum
                })
        };
        Some(match self {
            Self::Sum => sum(),
            Self::Mean => sum() / Extended::new(divisor as u64),
            Self::Product => (0..len).fold(Extended::ONE, |total, index| total * term(index)),
            Self::Norm => Extended::sum(0..len, &|index| term(index) * term(index)).sqrt(),
        })
    }
}
