//! Least-squares problems of full rank whose rows may have very different weights.

use super::equilibration::{MAX_MODERATE_SPREAD, get_spread};
use super::qr::{Qr, multiply};
use super::scaling::scale;
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::perm::{swap_cols_idx, swap_rows_idx};
use faer::{Accum, Mat, MatRef, Par};

/// A matrix `B`: orthonormal columns, with row `i` multiplied by `2^weights[i]`.
pub(super) struct WeightedBasis {
    pub weights: Vec<i32>,
    factors: Factors,
}

enum Factors {
    /// All weights are 0.
    Orthonormal(Mat<f64>),
    Weighted(Box<Qr>, Permutations),
}

/// Row or column `k` of a factored matrix was `rows[k]` or `columns[k]` of the original.
struct Permutations {
    rows: Vec<usize>,
    columns: Vec<usize>,
}

impl WeightedBasis {
    /// Takes the first `rank` columns of `basis`, weighted in proportion to `2^exponents[i]`.
    pub(super) fn new(mut basis: Mat<f64>, rank: usize, exponents: &[i32], tolerance: f64) -> Self {
        // Smaller weights would overflow the solution, and are negligible either way.
        const MIN_WEIGHT: i32 = -450;
        basis.truncate(basis.nrows(), rank);
        let max = exponents.iter().copied().max().unwrap_or(0);
        // A square system is solved exactly, whatever its weights.
        let min_weight = if rank == basis.nrows() { 0 } else { MIN_WEIGHT };
        let weights: Vec<_> = exponents.iter().map(|x| min_weight.max(x - max)).collect();
        let spread = get_spread(&weights);
        if spread == 0 {
            let factors = Factors::Orthonormal(basis);
            return Self { weights, factors };
        }
        for column in basis.col_iter_mut() {
            column
                .iter_mut()
                .zip(&weights)
                .for_each(|(x, &weight)| *x = scale(*x, weight));
        }
        let mut order = Permutations {
            rows: (0..basis.nrows()).collect(),
            columns: (0..rank).collect(),
        };
        // QR alone is accurate only relative to the largest rows. Elimination first moves the
        // weights into a triangular factor (Peters and Wilkinson).
        let upper =
            (spread > MAX_MODERATE_SPREAD).then(|| eliminate(&mut basis, &mut order, tolerance));
        let mut qr = Qr::new(basis);
        if let Some(upper) = upper {
            qr.r = multiply(qr.r.as_ref(), upper.as_ref());
        }
        let factors = Factors::Weighted(Box::new(qr), order);
        Self { weights, factors }
    }

    /// The `x` that minimises `|B x - rhs|`.
    pub(super) fn fit(&self, rhs: Mat<f64>) -> Mat<f64> {
        match &self.factors {
            Factors::Orthonormal(basis) => multiply(basis.transpose(), rhs.as_ref()),
            Factors::Weighted(qr, order) => {
                let mut x = qr.apply_q_transposed(gather_rows(&rhs, &order.rows));
                solve_upper_triangular_in_place(qr.r.as_ref(), x.as_mut(), Par::Seq);
                scatter_rows(&x, &order.columns)
            }
        }
    }

    /// The shortest `x` with `B' x = rhs`.
    pub(super) fn solve_transposed(&self, rhs: Mat<f64>) -> Mat<f64> {
        match &self.factors {
            Factors::Orthonormal(basis) => multiply(basis.as_ref(), rhs.as_ref()),
            Factors::Weighted(qr, order) => {
                let mut x = gather_rows(&rhs, &order.columns);
                solve_lower_triangular_in_place(qr.r.transpose(), x.as_mut(), Par::Seq);
                scatter_rows(&qr.apply_q(x), &order.rows)
            }
        }
    }
}

/// Factors the tall `a` with complete pivoting. It leaves `L` in `a`, and returns `U`.
///
/// A row counts as zero once it has shrunk by the factor `tolerance`, so that the rounding error of
/// a large dependent row does not outweigh a small independent one.
fn eliminate(a: &mut Mat<f64>, order: &mut Permutations, tolerance: f64) -> Mat<f64> {
    let rank = a.ncols();
    let original_maxima = get_row_maxima(a.as_ref());
    for k in 0..rank {
        let mut pivot_row = k;
        let mut max = 0.0;
        for (row, row_max) in (k..).zip(get_row_maxima(a.get(k.., k..))) {
            if row_max < tolerance * original_maxima[order.rows[row]] {
                a.get_mut(row, k..).fill(0.0);
            } else if row_max > max {
                (pivot_row, max) = (row, row_max);
            }
        }
        let pivot_column = (k..rank)
            .find(|&j| a[(pivot_row, j)].abs() == max)
            .unwrap_or(k);
        swap_rows_idx(a.as_mut(), k, pivot_row);
        swap_cols_idx(a.as_mut(), k, pivot_column);
        order.rows.swap(k, pivot_row);
        order.columns.swap(k, pivot_column);
        let pivot = a[(k, k)];
        a.get_mut(k + 1.., k).iter_mut().for_each(|x| *x /= pivot);
        let (_, above, left, trailing) = a.split_at_mut(k + 1, k + 1);
        matmul(
            trailing,
            Accum::Add,
            left.get(.., k..),
            above.get(k.., ..),
            -1.0,
            Par::Seq,
        );
    }
    let mut upper = Mat::zeros(rank, rank);
    for j in 0..rank {
        for i in 0..=j {
            upper[(i, j)] = core::mem::replace(&mut a[(i, j)], f64::from(i == j));
        }
    }
    upper
}

fn get_row_maxima(a: MatRef<f64>) -> Vec<f64> {
    let mut maxima = vec![0.0; a.nrows()];
    for column in a.col_iter() {
        for (max, x) in maxima.iter_mut().zip(column.iter()) {
            *max = x.abs().max(*max);
        }
    }
    maxima
}

fn gather_rows(x: &Mat<f64>, order: &[usize]) -> Mat<f64> {
    Mat::from_fn(x.nrows(), x.ncols(), |i, j| x[(order[i], j)])
}

fn scatter_rows(x: &Mat<f64>, order: &[usize]) -> Mat<f64> {
    let mut result = Mat::zeros(x.nrows(), x.ncols());
    for (i, &row) in order.iter().enumerate() {
        result.row_mut(row).copy_from(x.row(i));
    }
    result
}
