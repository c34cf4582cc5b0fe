//! The fast path for row-major systems below `BLOCKED_ORDER`. All of it inlines, so it unrolls for
//! an inline tensor.

use super::dense::{all_finite, get_max_abs, subtract_scaled};
use super::determinant::Determinant;
use super::lu::get_growth_limit;
use super::scaling::{has_tiny_element, is_in_safe_range};
use crate::element::Float;

/// Reduces `a` to an upper triangle with partial pivoting, and applies the same row operations to
/// `rhs`. Returns whether the permutation is odd, or `None` if a pivot is out of range or has
/// grown too much. `row_maxima` is scratch of `n` elements.
#[inline(always)]
pub(super) fn eliminate<T: Float, const FMA: bool>(
    a: &mut [T],
    row_maxima: &mut [T],
    n: usize,
    rhs: &mut [T],
    rhs_columns: usize,
) -> Option<bool> {
    for row in 0..n {
        row_maxima[row] = get_max_abs(&a[row * n..][..n]);
    }
    let mut is_odd = false;
    let mut is_stable = true;
    for k in 0..n {
        let mut pivot_row = k;
        for row in k + 1..n {
            pivot_row = if a[row * n + k].abs() > a[pivot_row * n + k].abs() {
                row
            } else {
                pivot_row
            };
        }
        if pivot_row != k {
            for (matrix, row_len) in [(&mut *a, n), (&mut *rhs, rhs_columns)] {
                let (above, below) = matrix.split_at_mut(pivot_row * row_len);
                above[k * row_len..][..row_len].swap_with_slice(&mut below[..row_len]);
            }
            row_maxima.swap(k, pivot_row);
            is_odd = !is_odd;
        }
        let pivot = a[k * n + k];
        is_stable &= is_in_safe_range(pivot) & (pivot.abs() <= row_maxima[k] * get_growth_limit(n));
        let (upper, trailing) = a.split_at_mut((k + 1) * n);
        let (rhs_upper, rhs_trailing) = rhs.split_at_mut((k + 1) * rhs_columns);
        for row in 0..n - k - 1 {
            let current_row = &mut trailing[row * n..][..n];
            let factor = current_row[k] / pivot;
            subtract_scaled::<T, FMA>(&mut current_row[k + 1..], factor, &upper[k * n + k + 1..]);
            subtract_scaled::<T, FMA>(
                &mut rhs_trailing[row * rhs_columns..][..rhs_columns],
                factor,
                &rhs_upper[k * rhs_columns..],
            );
        }
    }
    is_stable.then_some(is_odd)
}

/// The determinant, from the results of `eliminate`.
#[inline(always)]
pub(super) fn get_determinant<T: Float>(upper: &[T], n: usize, is_odd: bool) -> Determinant {
    let pivots = (0..n).map(|k| upper[k * n + k].cast::<f64>());
    // The product of three pivots in the safe range cannot overflow.
    if n <= 3 {
        return Determinant::new(is_odd, core::iter::once(pivots.product()));
    }
    Determinant::new(is_odd, pivots)
}

/// Whether `upper` is too far from singular for rounding errors to have hidden a zero pivot.
///
/// As in LINPACK, it solves `upper * probe = ±1` with the signs that make `probe` large. The terms
/// that cancel in each row then estimate the condition number, whatever the scales of the columns.
#[inline(always)]
fn is_well_conditioned<T: Float>(upper: &[T], probe: &mut [T], n: usize) -> bool {
    let limit = (T::epsilon() * T::from_u64((n * (n + 16)) as u64)).recip();
    let mut is_below_limit = true;
    for k in (0..n).rev() {
        let mut sum = T::zero();
        let mut magnitude = T::zero();
        for j in (k + 1..n).rev() {
            let term = upper[k * n + j] * probe[j];
            sum = sum - term;
            magnitude = magnitude + term.abs();
        }
        probe[k] = (sum + T::one().copysign(sum)) * upper[k * n + k].recip();
        is_below_limit &= magnitude + magnitude < limit;
    }
    is_below_limit
}

/// Replaces `rhs` by the solution. Returns whether the permutation is odd, or `None` if the
/// system needs the fallback. `vector` is scratch of `n` elements.
#[inline(always)]
pub(super) fn solve<T: Float, const FMA: bool>(
    a: &mut [T],
    vector: &mut [T],
    n: usize,
    rhs: &mut [T],
    rhs_columns: usize,
) -> Option<bool> {
    let may_underflow = has_tiny_element(rhs);
    let is_odd = eliminate::<T, FMA>(a, vector, n, rhs, rhs_columns)?;
    for k in (0..n).rev() {
        let (above, solved) = rhs.split_at_mut((k + 1) * rhs_columns);
        let current_row = &mut above[k * rhs_columns..];
        for j in k + 1..n {
            subtract_scaled::<T, FMA>(
                current_row,
                a[k * n + j],
                &solved[(j - k - 1) * rhs_columns..],
            );
        }
        current_row.iter_mut().for_each(|x| *x = *x / a[k * n + k]);
    }
    (is_well_conditioned(a, vector, n) & all_finite(rhs) & !may_underflow).then_some(is_odd)
}

/// The closed-form inverse, or `None` if the determinant nearly cancels, underflows or overflows.
#[inline(always)]
pub(super) fn invert_2x2<T: Float>([a, b, c, d]: [T; 4]) -> Option<[T; 4]> {
    let determinant = a * d - b * c;
    let term_magnitude = (a * d).abs() + (b * c).abs();
    let inverse = [
        d / determinant,
        -b / determinant,
        -c / determinant,
        a / determinant,
    ];
    let min_determinant =
        T::min_positive_value() / T::epsilon() + term_magnitude * T::from_f64(1.0 / 64.0);
    let inverse_norm =
        (inverse[0].abs() + inverse[1].abs()) + (inverse[2].abs() + inverse[3].abs());
    (determinant.abs() > min_determinant && inverse_norm.is_finite()).then_some(inverse)
}
