//! Chooses powers of two that bring the rows and columns of a matrix to similar scales.

use super::dense::{Reader, SmallVec, get_max_abs, subtract_scaled, sum_terms};
use super::scaling::{get_exponent, get_max_exponent, scale};

/// The binary logarithm of the largest ratio of scales that needs no special treatment.
pub(super) const MAX_MODERATE_SPREAD: i32 = 8;

/// Element `(i, j)` of the scaled matrix is that of the original over `2^(rows[i] + columns[j])`.
pub(super) struct Equilibration {
    pub rows: SmallVec<i32>,
    pub columns: SmallVec<i32>,
}

impl Equilibration {
    /// Writes the square `a` to `scaled` in row-major order, with the largest element of each row
    /// and column in `1..2`.
    pub(super) fn apply(a: Reader, n: usize, scaled: &mut [f64]) -> Self {
        let rows = get_row_exponents(a, n, &SmallVec::from_fn(n, |_| 0));
        let mut best = Self::with_rows(a, rows, n);
        // In a sparse matrix, the scales of the columns distort the maxima of the rows, and pivots
        // chosen by those can be unstable. Of two scalings, the better has the larger determinant.
        if get_spread(&best.rows).min(get_spread(&best.columns)) > MAX_MODERATE_SPREAD {
            let mut fitted = Self::with_rows(a, fit_row_exponents(a, n, scaled), n);
            fitted.rows = get_row_exponents(a, n, &fitted.columns);
            if fitted.sum_exponents() < best.sum_exponents() {
                best = fitted;
            }
        }
        for (i, row) in scaled.chunks_exact_mut(n.max(1)).enumerate() {
            for (j, x) in row.iter_mut().enumerate() {
                *x = scale(a(i, j), -best.get_exponent(i, j));
            }
        }
        best
    }

    /// Scales the largest element of each column into `1..2`, given the exponents of the rows.
    pub(super) fn with_rows(a: Reader, rows: SmallVec<i32>, column_count: usize) -> Self {
        let columns = get_row_exponents(&|j, i| a(i, j), column_count, &rows);
        Self { rows, columns }
    }

    #[inline]
    pub(super) fn get_exponent(&self, row: usize, column: usize) -> i32 {
        self.rows[row] + self.columns[column]
    }

    /// The binary logarithm of the factor by which the determinant shrinks.
    pub(super) fn sum_exponents(&self) -> i32 {
        self.rows.iter().chain(&*self.columns).sum()
    }
}

/// The exponent of the largest element of each row, given the exponents of the columns.
pub(super) fn get_row_exponents(a: Reader, row_count: usize, columns: &[i32]) -> SmallVec<i32> {
    SmallVec::from_fn(row_count, |i| {
        get_max_exponent((0..columns.len()).map(|j| Some(get_exponent(a(i, j))? - columns[j])))
    })
}

/// The difference between the largest and the smallest exponent.
pub(super) fn get_spread(exponents: &[i32]) -> i32 {
    exponents.iter().max().unwrap_or(&0) - exponents.iter().min().unwrap_or(&0)
}

/// The row exponents of the scaling that minimises the squared exponents of all nonzero elements
/// (Curtis and Reid), by conjugate gradients. The scaled matrix does not depend on the original
/// scales. `mask` is scratch of `n * n` elements.
#[cold]
fn fit_row_exponents(a: Reader, n: usize, mask: &mut [f64]) -> SmallVec<i32> {
    // More iterations would only correct a drift over hundreds of rows of a banded matrix.
    const MAX_ITERATION_COUNT: usize = 128;
    let make_vector = || SmallVec::from_fn(n, |_| 0.0);
    let dot = |a: &[f64], b: &[f64]| sum_terms(a, b, |a, b| a * b);
    // Adds the deviations of `values` from their mean, both taken where `mask` is 1, to `sums`.
    let add_deviations = |sums: &mut [f64], mask: &[f64], values: &[f64]| {
        let mean = dot(mask, values) / dot(mask, mask).max(1.0);
        for ((sum, mask), value) in sums.iter_mut().zip(mask).zip(values) {
            *sum += mask * (value - mean);
        }
    };
    let mut residual = make_vector();
    for (j, mask) in mask.chunks_exact_mut(n).enumerate() {
        let exponents = SmallVec::from_fn(n, |i| {
            let exponent = get_exponent(a(i, j));
            mask[i] = exponent.is_some().into();
            exponent.unwrap_or(0).into()
        });
        add_deviations(&mut residual, mask, &exponents);
    }
    let mut rows = make_vector();
    let mut direction = SmallVec::from_fn(n, |i| residual[i]);
    for _ in 0..MAX_ITERATION_COUNT {
        if get_max_abs(&residual) < 0.01 {
            break;
        }
        let mut product = make_vector();
        for mask in mask.chunks_exact(n) {
            add_deviations(&mut product, mask, &direction);
        }
        let previous_square = dot(&residual, &residual);
        let step = previous_square / dot(&direction, &product);
        subtract_scaled::<f64, false>(&mut rows, -step, &direction);
        subtract_scaled::<f64, false>(&mut residual, step, &product);
        let ratio = dot(&residual, &residual) / previous_square;
        direction = SmallVec::from_fn(n, |i| residual[i] + ratio * direction[i]);
    }
    SmallVec::from_fn(n, |i| crate::element::math::round(rows[i]) as i32)
}
