//! The factorisation `P A Q = L U` at any order, and the fast path for large systems.

use super::condition::Conditioning;
use super::dense::{
    SmallVec, Triangular, all_finite, get_max_abs, solve_triangular, subtract_scaled, transpose,
};
use super::determinant::Determinant;
use super::scaling::{has_tiny_element, is_in_safe_range};
use crate::cpu::simd::dispatch;
use crate::element::Float;

/// The largest accepted ratio of an element of `U` to the largest element of its row of `A`. It
/// bounds the backward error of each row. Random and orthogonal matrices stay below `n`.
#[inline(always)]
pub(super) fn get_growth_limit<T: Float>(n: usize) -> T {
    T::from_u64(8 * n as u64)
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pivoting {
    Partial,
    /// Stable for every matrix, and zero pivots come last. It is not blocked.
    Complete,
}

pub(super) struct Lu<'a, T> {
    /// `L` and `U`, column-major.
    factors: &'a mut [T],
    n: usize,
    /// Step `k` exchanged row `k` with row `row_swaps[k]`.
    row_swaps: SmallVec<usize>,
    column_swaps: SmallVec<usize>,
}

impl<'a, T: Float> Lu<'a, T> {
    /// Factors the row-major `a` into `factors`, with partial pivoting.
    pub(super) fn new(a: &[T], factors: &'a mut [T], n: usize) -> Self {
        let mut lu = Self {
            factors,
            n,
            row_swaps: SmallVec::from_fn(n, |k| k),
            column_swaps: SmallVec::from_fn(n, |k| k),
        };
        lu.factor(a, Pivoting::Partial);
        lu
    }

    #[inline(never)]
    pub(super) fn factor(&mut self, a: &[T], pivoting: Pivoting) {
        let n = self.n;
        let factors = &mut *self.factors;
        transpose(factors, a, n);
        #[cfg(feature = "linalg")]
        if n >= super::dense::BLOCKED_ORDER && pivoting == Pivoting::Partial {
            return super::faer::factor_lu(factors, &mut self.row_swaps);
        }
        dispatch!(|_, FMA| for k in 0..n {
            let search_end = if pivoting == Pivoting::Complete {
                n
            } else {
                k + 1
            };
            let mut pivot_column = k;
            let mut max = T::zero();
            for column in k..search_end {
                let column_max = get_max_abs(&factors[column * n..][k..n]);
                if column_max > max {
                    (pivot_column, max) = (column, column_max);
                }
            }
            let pivot_row = (k..n)
                .find(|row| factors[pivot_column * n + row].abs() == max)
                .unwrap_or(k);
            self.row_swaps[k] = pivot_row;
            self.column_swaps[k] = pivot_column;
            if pivot_column != k {
                let (left, right) = factors.split_at_mut(pivot_column * n);
                left[k * n..][..n].swap_with_slice(&mut right[..n]);
            }
            for column in factors.chunks_exact_mut(n) {
                column.swap(k, pivot_row);
            }
            let (column, trailing) = factors[k * n..].split_at_mut(n);
            let pivot = column[k];
            if pivot.is_zero() {
                continue;
            }
            let multipliers = &mut column[k + 1..];
            multipliers.iter_mut().for_each(|x| *x = *x / pivot);
            for column in trailing.chunks_exact_mut(n) {
                let factor = column[k];
                subtract_scaled::<T, FMA>(&mut column[k + 1..], factor, multipliers);
            }
        })
    }

    pub(super) fn get_pivots(&self) -> impl Iterator<Item = T> {
        self.factors.iter().step_by(self.n + 1).copied()
    }

    pub(super) fn is_odd(&self) -> bool {
        let swap_count = (0..self.n)
            .map(|k| usize::from(self.row_swaps[k] != k) + usize::from(self.column_swaps[k] != k))
            .sum::<usize>();
        swap_count % 2 == 1
    }

    pub(super) fn get_determinant(&self) -> Determinant {
        Determinant::new(self.is_odd(), self.get_pivots().map(T::cast))
    }

    /// Whether `U` is within the growth limit, up to its first zero pivot.
    pub(super) fn has_bounded_growth(&self, a: &[T]) -> bool {
        let n = self.n;
        let mut limits =
            SmallVec::from_fn(n, |i| get_max_abs(&a[i * n..][..n]) * get_growth_limit(n));
        self.permute(&self.row_swaps, &mut limits, false);
        let column_count = self
            .get_pivots()
            .position(|x| x.is_zero())
            .map_or(n, |k| k + 1);
        (0..column_count).all(|k| {
            let column = self.factors[k * n..][..=k].iter().zip(&*limits);
            column.fold(true, |all, (x, &limit)| all & (x.abs() <= limit))
        })
    }

    fn permute(&self, swaps: &[usize], columns: &mut [T], is_inverse: bool) {
        for column in columns.chunks_exact_mut(self.n.max(1)) {
            for step in 0..self.n {
                let k = if is_inverse { self.n - 1 - step } else { step };
                column.swap(k, swaps[k]);
            }
        }
    }

    /// Multiplies column-major `columns` by `inv(L) P`, or by its transpose.
    pub(super) fn solve_lower(&self, columns: &mut [T], is_transposed: bool) {
        if !is_transposed {
            self.permute(&self.row_swaps, columns, false);
        }
        solve_triangular(
            self.factors,
            self.n,
            Triangular::UnitLower,
            is_transposed,
            columns,
        );
        if is_transposed {
            self.permute(&self.row_swaps, columns, true);
        }
    }

    /// Multiplies column-major `columns` by `Q inv(U)`, or by its transpose.
    pub(super) fn solve_upper(&self, columns: &mut [T], is_transposed: bool) {
        if is_transposed {
            self.permute(&self.column_swaps, columns, false);
        }
        solve_triangular(
            self.factors,
            self.n,
            Triangular::Upper,
            is_transposed,
            columns,
        );
        if !is_transposed {
            self.permute(&self.column_swaps, columns, true);
        }
    }

    /// Multiplies column-major `columns` by `inv(A)`, or by its transpose.
    pub(super) fn solve(&self, columns: &mut [T], is_transposed: bool) {
        if is_transposed {
            self.solve_upper(columns, true);
            self.solve_lower(columns, true);
        } else {
            self.solve_lower(columns, false);
            self.solve_upper(columns, false);
        }
    }

    /// Divides each row of `U` by its pivot. A zero row becomes that of the identity.
    #[cfg(feature = "std")]
    pub(super) fn normalize_upper(&mut self) {
        let pivots: Vec<T> = self.get_pivots().collect();
        for (k, column) in self.factors.chunks_exact_mut(self.n).enumerate() {
            for (x, &pivot) in column[..k].iter_mut().zip(&pivots) {
                *x = if pivot.is_zero() { pivot } else { *x / pivot };
            }
            column[k] = T::one();
        }
    }

    pub(super) fn measure_conditioning(&self, a: &[T], iteration_count: usize) -> Conditioning {
        Conditioning::measure(a, self.n, iteration_count, &|vector, is_transposed| {
            self.solve(vector, is_transposed)
        })
    }
}

/// Factors `a` without scaling, or returns `None` if it needs the fallback.
fn factor_unscaled<'a, T: Float>(a: &[T], factors: &'a mut [T], n: usize) -> Option<Lu<'a, T>> {
    let lu = Lu::new(a, factors, n);
    (lu.get_pivots().all(is_in_safe_range) && lu.has_bounded_growth(a)).then_some(lu)
}

/// Returns `None` if `a` needs the fallback. `factors` is scratch of the size of `a`.
#[inline(never)]
pub(super) fn get_determinant<T: Float>(
    a: &[T],
    factors: &mut [T],
    n: usize,
) -> Option<Determinant> {
    Some(factor_unscaled(a, factors, n)?.get_determinant())
}

/// Replaces the row-major `rhs` by the solution, or returns false if the system needs the
/// fallback. `factors` and `columns` are scratch of the sizes of `a` and `rhs`.
#[inline(never)]
pub(super) fn solve<T: Float>(
    a: &[T],
    factors: &mut [T],
    n: usize,
    rhs: &mut [T],
    columns: &mut [T],
) -> bool {
    let Some(lu) = factor_unscaled(a, factors, n) else {
        return false;
    };
    // One iteration could overlook a singular block whose elements are much smaller than the rest.
    let max_pivot = lu.get_pivots().fold(T::zero(), |max, x| max.max(x.abs()));
    if lu.get_pivots().any(|x| x.abs() < max_pivot * T::epsilon())
        || has_tiny_element(rhs)
        || !lu
            .measure_conditioning(a, 1)
            .is_clearly_regular(T::epsilon().cast())
    {
        return false;
    }
    transpose(columns, rhs, rhs.len() / n);
    lu.solve(columns, false);
    transpose(rhs, columns, n);
    all_finite(rhs)
}
