//! The Cholesky factorisation. The factor is built column-major, so that its columns vectorise.

use super::dense::subtract_scaled;
use super::scaling::is_in_safe_range;
use crate::element::Float;

/// Factors the lower triangle of the row-major `a` into the lower triangle of `factor`. Returns
/// whether every pivot is positive.
#[inline(always)]
pub(super) fn factor<T: Float, const FMA: bool>(a: &[T], factor: &mut [T], n: usize) -> bool {
    for k in 0..n {
        for row in k..n {
            factor[k * n + row] = a[row * n + k];
        }
    }
    #[cfg(feature = "linalg")]
    if n >= super::dense::BLOCKED_ORDER {
        return super::faer::factor_cholesky(factor, n);
    }
    for k in 0..n {
        let (factored, remaining) = factor.split_at_mut(k * n);
        let column = &mut remaining[k..n];
        for j in 0..k {
            subtract_scaled::<T, FMA>(column, factored[j * n + k], &factored[j * n + k..]);
        }
        if column[0] <= T::zero() || column[0].is_nan() {
            return false;
        }
        let root = column[0].sqrt();
        column.iter_mut().for_each(|x| *x = *x / root);
        column[0] = root;
    }
    true
}

#[inline(always)]
pub(super) fn has_pivots_in_range<T: Float>(factor: &[T], n: usize) -> bool {
    (0..n).fold(true, |all, k| all & is_in_safe_range(factor[k * n + k]))
}

/// Whether `a` is too far from singular for rounding errors to have hidden a zero pivot.
///
/// It solves `factor * probe = ±sqrt(diag(a))` with the signs that make `probe` large. The squares
/// of `probe` estimate the condition number of `a` scaled to a unit diagonal. `sums` is scratch of
/// `n` elements.
#[inline(always)]
pub(super) fn is_well_conditioned<T: Float, const FMA: bool>(
    a: &[T],
    factor: &[T],
    sums: &mut [T],
    n: usize,
) -> bool {
    // The ratios of the pivots to the diagonal bound the scaled determinant, which is cheaper.
    let is_pivot_large =
        |k: usize| factor[k * n + k] * factor[k * n + k] * T::from_u64(16) > a[k * n + k];
    if n <= 4 && (1..n).all(is_pivot_large) {
        return true;
    }
    let limit = (T::epsilon() * T::from_u64(64 * n as u64)).recip();
    let mut is_below_limit = true;
    sums.fill(T::zero());
    for k in 0..n {
        let probe = (sums[k] + a[k * n + k].sqrt().copysign(sums[k])) / factor[k * n + k];
        subtract_scaled::<T, FMA>(&mut sums[k + 1..], probe, &factor[k * n + k + 1..]);
        is_below_limit &= probe * probe < limit;
    }
    is_below_limit
}

/// Copies the lower triangle of `factor` to the row-major `lower`.
#[inline(always)]
pub(super) fn store<T: Float>(lower: &mut [T], factor: &[T], n: usize) {
    for row in 0..n {
        for k in 0..row + 1 {
            lower[row * n + k] = factor[k * n + row];
        }
    }
}
