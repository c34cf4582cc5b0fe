//! The accumulator and the arithmetic of each reduction.

use super::extremes;
use super::recompute::{Formula, MIN_RELIABLE_NORM, is_complex, is_real_float, reinterpret};
use crate::cpu::simd::lanes;
use crate::element::math::{BASELINE_FMA, Ieee, ln_1p, select};
use crate::element::{DType, Element, Field, Float, Number, Ordered, Primitive};
use fearless_simd::Simd;
use num_traits::{Float as _, One, Zero};

/// A reduction. `merge` must be associative and commutative, up to rounding.
pub trait Fold<T: Copy>: Copy + core::fmt::Debug + Send + Sync + 'static {
    type Acc: Copy + Send + Sync;
    type Out: Element;

    /// Whether reducing the partial results of a partition gives the result for the whole input.
    const IS_DECOMPOSABLE: bool = false;

    /// Whether `lift` uses its `position` argument.
    const IS_POSITIONAL: bool = false;

    /// Whether `merge` never rounds, so that the compiler may vectorise a sequential loop.
    const IS_EXACT: bool = false;

    /// The slow path for an accumulator that `is_unreliable`.
    const FORMULA: Option<Formula> = None;

    /// Whether an intermediate may have overflowed or underflowed.
    #[inline(always)]
    fn is_unreliable(_: Self::Acc) -> bool {
        false
    }

    fn identity() -> Self::Acc;
    /// `position` counts in row-major order over the reduced axes.
    fn lift(x: T, position: isize) -> Self::Acc;
    fn merge(a: Self::Acc, b: Self::Acc) -> Self::Acc;
    fn finish(acc: Self::Acc, count: usize) -> Self::Out;

    /// Folds the contiguous elements of `run`. Element `i` has the position
    /// `position + i * position_stride`.
    #[inline(always)]
    fn run(simd: impl Simd, run: &[T], _position: isize, _position_stride: isize) -> Self::Acc {
        if let Some(acc) = Self::try_fast_path(simd, run) {
            acc
        } else if const { Self::IS_EXACT } {
            run.iter().fold(Self::identity(), |acc, &x| {
                Self::merge(acc, Self::lift(x, 0))
            })
        } else {
            lanes::fold(
                run,
                Self::identity(),
                |acc, x| Self::merge(acc, Self::lift(x, 0)),
                Self::merge,
            )
        }
    }

    #[inline(always)]
    fn try_fast_path(_: impl Simd, _run: &[T]) -> Option<Self::Acc> {
        None
    }

    /// For a positional fold: folds `rows`, each with one element for each accumulator. Row `i` has the
    /// position `position + i`.
    #[inline(always)]
    fn fold_consecutive_rows<'a>(
        _accs: &mut [Self::Acc],
        _rows: impl Iterator<Item = &'a [T]> + Clone,
        _position: isize,
    ) where
        T: 'a,
    {
        unreachable!("`fold_consecutive_rows` requires `IS_POSITIONAL`")
    }
}

/// Each row gives the name, the trait bound, the accumulator type, its identity, and the bodies of
/// `lift`, `merge` and `finish`. `recompute` gives the slow path, the element types that have it, and
/// the body of `is_unreliable`.
macro_rules! folds {
    ($($name:ident $(decomposable if $decomposable:expr)? , $bound:ident: $acc:ty = $identity:expr,
        |$x:ident| $lift:expr, |$a:ident, $b:ident| $merge:expr,
        |$total:ident, $count:pat_param| -> $out:ty $finish:block $(, is_max: $is_max:literal)?
        $(; recompute: $formula:ident if $has_formula:expr, when $is_unreliable:ident)?)*) => {$(
        #[derive(Clone, Copy, Debug)]
        pub struct $name;

        impl<T: $bound> Fold<T> for $name {
            type Acc = $acc;
            type Out = $out;
            $(const IS_DECOMPOSABLE: bool = $decomposable;)?
            const IS_EXACT: bool = is_exact::<$acc>();

            #[inline(always)]
            fn identity() -> $acc {
                $identity
            }

            #[inline(always)]
            fn lift($x: T, _: isize) -> $acc {
                $lift
            }

            #[inline(always)]
            fn merge($a: $acc, $b: $acc) -> $acc {
                $merge
            }

            #[inline(always)]
            fn finish($total: $acc, $count: usize) -> $out $finish

            $(
                const FORMULA: Option<Formula> = if $has_formula { Some(Formula::$formula) } else { None };

                #[inline(always)]
                fn is_unreliable(acc: $acc) -> bool {
                    (const { $has_formula }) && $is_unreliable(acc)
                }
            )?

            $(
                #[inline(always)]
                fn try_fast_path(simd: impl Simd, run: &[T]) -> Option<$acc> {
                    extremes::find_float_extremum::<_, T, $is_max, false>(simd, run).map(|(best, _)| best.key())
                }
            )?
        }
    )*};
}

const fn is_exact<T: Element>() -> bool {
    use DType::*;
    matches!(
        T::DTYPE,
        Some(Bool | I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64)
    )
}

type WideTotal<T> = <<T as Element>::Total as Number>::Wide;

const fn is_field<T: Element>() -> bool {
    is_real_float::<T>() || is_complex::<T>()
}

const fn is_f64<T: Element>() -> bool {
    matches!(T::DTYPE, Some(DType::F64))
}

#[inline(always)]
fn is_not_finite<T: Number>(x: T) -> bool {
    x.wrapping_sub(x) != T::zero()
}

#[inline(always)]
fn is_zero_or_not_finite<T: Number>(x: T) -> bool {
    x.is_zero() | is_not_finite(x)
}

#[inline(always)]
fn is_square_out_of_range(square: f64) -> bool {
    !(MIN_RELIABLE_NORM * MIN_RELIABLE_NORM..f64::INFINITY).contains(&square)
}

/// A subnormal product has lost bits, which later factors could hide. Zero stays visible in the result.
#[inline(always)]
fn flush_subnormal<T: Number>(x: T) -> T {
    let is_subnormal = if const { is_f64::<T>() } {
        reinterpret::<T, f64>(x).abs() < f64::MIN_POSITIVE
    } else if const { is_real_float::<T>() } {
        reinterpret::<T, f32>(x).abs() < f32::MIN_POSITIVE
    } else {
        return x;
    };
    select(is_subnormal, T::zero(), x)
}

/// The accumulator of `LogSum` is a sum of terms that are not negative. If its sign bit is set, it
/// omits one term that is exactly 1, which would absorb the others.
#[inline(always)]
fn add_omitting_one<F: Ieee>(a: F, b: F) -> F {
    let a_omits = a.is_sign_negative();
    let b_omits = b.is_sign_negative();
    let sum = a.abs() + b.abs() + select(a_omits & b_omits, F::one(), F::zero());
    select(a_omits | b_omits, -sum, sum)
}

folds! {
    // A partial sum reports an overflow as one real number, so a complex sum is not decomposable.
    Sum decomposable if !is_complex::<T>(), Element: WideTotal<T> = Zero::zero(),
        |x| x.to_total().widen(), |a, b| a.wrapping_add(b),
        |total, _| -> T::Total { Number::narrow(total) }; recompute: Sum if is_field::<T>(), when is_not_finite
    // A partial product of floats can overflow or underflow even if the full product does not.
    Prod decomposable if !is_real_float::<T>(), Element: WideTotal<T> = One::one(),
        |x| x.to_total().widen(), |a, b| flush_subnormal(a.wrapping_mul(b)),
        |total, _| -> T::Total { Number::narrow(total) }; recompute: Product if is_real_float::<T>(), when is_zero_or_not_finite
    WrappingSum decomposable if !is_complex::<T>(), Number: T::Wide = Zero::zero(),
        |x| x.widen(), |a, b| a.wrapping_add(b),
        |total, _| -> T { T::narrow(total) }; recompute: Sum if is_field::<T>(), when is_not_finite
    Mean decomposable if !is_complex::<T>(), Field: T::Wide = Zero::zero(),
        |x| x.widen(), |a, b| a.wrapping_add(b),
        |total, count| -> T { T::narrow(total.divide(Primitive::from_u64(count as u64))) }; recompute: Mean if true, when is_not_finite
    WideMean decomposable if true, Float: T::Native = Zero::zero(), |x| x.widen(), |a, b| a + b,
        |total, count| -> T::Native { total / Primitive::from_u64(count as u64) }; recompute: Mean if true, when is_not_finite
    // Squares of anything narrower than `f64` stay in its range.
    Norm, Float: f64 = 0.0, |x| x.cast::<f64>() * x.cast::<f64>(), |a, b| a + b,
        |total, _| -> T { T::from_f64(total.sqrt()) }; recompute: Norm if is_f64::<T>(), when is_square_out_of_range
    LogSum, Float: T::Native = Zero::zero(), |x| select(x.is_one(), T::Native::neg_zero(), x.widen()), |a, b| add_omitting_one(a, b),
        |total, _| -> T::Native { ln_1p::<_, BASELINE_FMA>(select(total.is_sign_negative(), -total, total - One::one())) }
    Max decomposable if true, Ordered: T::Key = T::LOWEST.key(), |x| x.key(), |a, b| a.max_or_nan(b),
        |best, _| -> T { T::from_key(best) }, is_max: true
    Min decomposable if true, Ordered: T::Key = T::HIGHEST.key(), |x| x.key(), |a, b| a.min_or_nan(b),
        |best, _| -> T { T::from_key(best) }, is_max: false
    Any decomposable if true, Primitive: bool = false, |x| x.cast(), |a, b| a | b, |any, _| -> bool { any }
    All decomposable if true, Primitive: bool = true, |x| x.cast(), |a, b| a & b, |all, _| -> bool { all }
    CountNonzero, Primitive: i64 = 0, |x| x.cast::<bool>().into(), |a, b| a + b, |count, _| -> i64 { count }
}

#[cfg(feature = "std")]
folds! {
    // The norm as an `f64`, which holds that of any narrower type.
    WideNorm, Float: f64 = 0.0, |x| x.cast::<f64>() * x.cast::<f64>(), |a, b| a + b,
        |total, _| -> f64 { total.sqrt() }; recompute: Norm if is_f64::<T>(), when is_square_out_of_range
}

/// `Max` or `Min`.
pub trait Extremum {
    const IS_HIGHEST: bool;
}

impl Extremum for Max {
    const IS_HIGHEST: bool = true;
}

impl Extremum for Min {
    const IS_HIGHEST: bool = false;
}

/// The position of the first element that equals the result of `Best`.
#[derive(Clone, Copy, Debug)]
pub struct ArgExtreme<Best>(pub Best);

/// Equality, but a NaN equals a NaN.
#[inline(always)]
fn is_equal_or_both_nan<T: Ordered>(a: T, b: T) -> bool {
    (a == b) | (a.is_unordered() & b.is_unordered())
}

impl<T: Ordered, Best: Fold<T, Acc = T::Key> + Extremum> Fold<T> for ArgExtreme<Best> {
    type Acc = (T::Key, isize);
    type Out = i64;
    const IS_POSITIONAL: bool = true;

    #[inline(always)]
    fn identity() -> Self::Acc {
        (Best::identity(), isize::MAX)
    }

    #[inline(always)]
    fn lift(x: T, position: isize) -> Self::Acc {
        (x.key(), position)
    }

    #[inline(always)]
    fn merge((a, i): Self::Acc, (b, j): Self::Acc) -> Self::Acc {
        let best = Best::merge(a, b);
        (
            best,
            select(is_equal_or_both_nan(a, best), i, isize::MAX).min(select(
                is_equal_or_both_nan(b, best),
                j,
                isize::MAX,
            )),
        )
    }

    #[inline(always)]
    fn finish((_, position): Self::Acc, _: usize) -> i64 {
        position as i64
    }

    #[inline(always)]
    fn run(simd: impl Simd, run: &[T], position: isize, position_stride: isize) -> Self::Acc {
        let extremum = match position_stride > 0 {
            true if const { Best::IS_HIGHEST } => {
                extremes::find_float_extremum::<_, T, true, true>(simd, run)
            }
            true => extremes::find_float_extremum::<_, T, false, true>(simd, run),
            false => None,
        };
        let index = match extremum {
            Some((_, index)) => index,
            None => Self::find_extremum_index(run, position_stride > 0),
        };
        Self::lift(run[index], position + index as isize * position_stride)
    }

    /// Values and row indices are in separate arrays of similar element width, so that the loop
    /// vectorises.
    #[inline(always)]
    fn fold_consecutive_rows<'a>(
        accs: &mut [Self::Acc],
        rows: impl Iterator<Item = &'a [T]> + Clone,
        position: isize,
    ) {
        const BATCH_LEN: usize = 256;
        // With a constant 0, the compiler would turn the update of `best_index` into a slow masked
        // store.
        let zero = core::hint::black_box(0);
        for (start, accs) in (0..).step_by(BATCH_LEN).zip(accs.chunks_mut(BATCH_LEN)) {
            let mut best_values = [Best::identity(); BATCH_LEN];
            let mut best_indices = [0u32; BATCH_LEN];
            for (row_index, row) in (0..).zip(rows.clone()) {
                for ((best, best_index), x) in best_values
                    .iter_mut()
                    .zip(&mut best_indices)
                    .zip(&row[start..][..accs.len()])
                {
                    let merged = Best::merge(*best, x.key());
                    (*best, *best_index) = (
                        merged,
                        (*best_index).max(select(
                            is_equal_or_both_nan(merged, *best),
                            zero,
                            row_index,
                        )),
                    );
                }
            }
            for (acc, (best, best_index)) in accs
                .iter_mut()
                .zip(best_values.into_iter().zip(best_indices))
            {
                *acc = (best, position + best_index as isize);
            }
        }
    }
}

impl<Best> ArgExtreme<Best> {
    /// The index of the extremum: its first occurrence if `is_ascending`, and otherwise its last. One
    /// pass finds the value and a second its index, so that both vectorise.
    #[inline(always)]
    fn find_extremum_index<T: Ordered>(run: &[T], is_ascending: bool) -> usize
    where
        Best: Fold<T, Acc = T::Key>,
    {
        let best = lanes::fold(
            run,
            Best::identity(),
            |best, x| Best::merge(best, x.key()),
            Best::merge,
        );
        let is_extremum = |x: &T| is_equal_or_both_nan(x.key(), best);
        if !is_ascending {
            return run.iter().rposition(is_extremum).unwrap_or(0);
        }
        let mut start = 0;
        for chunk in run.as_chunks::<32>().0 {
            if chunk
                .iter()
                .fold(false, |has_extremum, x| has_extremum | is_extremum(x))
            {
                break;
            }
            start += 32;
        }
        start + run[start..].iter().position(is_extremum).unwrap_or(0)
    }
}
