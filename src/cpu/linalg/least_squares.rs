//! The minimum-norm least-squares solution.
//!
//! The rank comes from the SVD `U S V'` of the equilibrated matrix, so it does not depend on the
//! units of the columns. With the row scales `R` and the column scales `C`, the truncated matrix is
//! `(R U) S (C V)'`. These three factors have full rank, so its pseudoinverse is the product of
//! theirs.

use super::dense::{Reader, SmallVec, Writer};
use super::equilibration::{Equilibration, MAX_MODERATE_SPREAD, get_row_exponents};
use super::scaling::{get_exponent, get_max_exponent, scale};
use super::spectral::Svd;
use super::weighted::WeightedBasis;
use crate::error::LinalgError;
use faer::Mat;

pub(super) struct Pseudoinverse {
    /// The indices of the rows and columns that are not zero. The other fields describe only those.
    rows: Vec<usize>,
    columns: Vec<usize>,
    scales: Equilibration,
    left: WeightedBasis,
    values: Vec<f64>,
    right: WeightedBasis,
}

impl Pseudoinverse {
    /// `a` is finite, and its elements have the relative precision `epsilon`.
    #[inline(never)]
    pub(super) fn new(
        a: Reader,
        [row_count, column_count]: [usize; 2],
        epsilon: f64,
    ) -> Result<Self, LinalgError> {
        let rows: Vec<_> = (0..row_count)
            .filter(|&i| (0..column_count).any(|j| a(i, j) != 0.0))
            .collect();
        let columns: Vec<_> = (0..column_count)
            .filter(|&j| rows.iter().any(|&i| a(i, j) != 0.0))
            .collect();
        let a = &|i: usize, j: usize| a(rows[i], columns[j]);
        let sizes = [rows.len(), columns.len()];
        // The rounding error of the elements, and that of the decomposition.
        let tolerance = 2.0 * epsilon + 32.0 * f64::EPSILON;
        let mut best =
            TruncatedSvd::new(a, SmallVec::from_fn(sizes[0], |_| 0), sizes[1], tolerance)?;
        if (best.rank < best.svd.values.nrows() || best.get_condition_number() > 1e4)
            && let Some(row_exponents) = choose_row_exponents(a, sizes)
            && let other = TruncatedSvd::new(a, row_exponents, sizes[1], tolerance)?
            && other.is_better_than(&best)
        {
            best = other;
        }
        let TruncatedSvd { scales, svd, rank } = best;
        Ok(Self {
            left: WeightedBasis::new(svd.u, rank, &scales.rows, tolerance),
            values: svd.values.iter().take(rank).copied().collect(),
            right: WeightedBasis::new(svd.v, rank, &scales.columns, tolerance),
            rows,
            columns,
            scales,
        })
    }

    /// Solves for `rhs_columns` right-hand sides. It skips the rows of `solution` that belong to
    /// zero columns of the matrix.
    #[inline(never)]
    pub(super) fn apply(&self, rhs: Reader, rhs_columns: usize, solution: Writer) {
        let get_row_shift = |i: usize| self.left.weights[i] - self.scales.rows[i];
        let shifts = SmallVec::from_fn(rhs_columns, |j| {
            let rows = self.rows.iter().enumerate();
            get_max_exponent(
                rows.map(|(i, &row)| Some(get_exponent(rhs(row, j))? + get_row_shift(i))),
            )
        });
        let mut coefficients = self
            .left
            .fit(Mat::from_fn(self.rows.len(), rhs_columns, |i, j| {
                scale(rhs(self.rows[i], j), get_row_shift(i) - shifts[j])
            }));
        for column in coefficients.col_iter_mut() {
            column
                .iter_mut()
                .zip(&self.values)
                .for_each(|(x, value)| *x /= value);
        }
        let x = self.right.solve_transposed(coefficients);
        for (i, &row) in self.columns.iter().enumerate() {
            let shift = self.right.weights[i] - self.scales.columns[i];
            (0..rhs_columns).for_each(|j| solution(row, j, scale(x[(i, j)], shift + shifts[j])));
        }
    }
}

/// The exponents that equilibrate the rows, or `None` if the rows have similar scales.
fn choose_row_exponents(a: Reader, sizes: [usize; 2]) -> Option<SmallVec<i32>> {
    let mut exponents = get_row_exponents(a, sizes[0], &vec![0; sizes[1]]);
    let mut sorted = exponents.to_vec();
    sorted.sort_unstable();
    // A few tiny rows among many may be mere rounding error, as the middle row of centred data is.
    // Scaling them up would invent rank, so a tall matrix is equilibrated only down to its median.
    let min = sorted[if sizes[0] > sizes[1] {
        (sizes[0] - 1) / 2
    } else {
        0
    }];
    exponents
        .iter_mut()
        .for_each(|exponent| *exponent = min.max(*exponent));
    (sorted[sizes[0] - 1] - min > MAX_MODERATE_SPREAD).then_some(exponents)
}

/// The SVD of a matrix whose columns were scaled to norms in `1..2`, and its numerical rank.
struct TruncatedSvd {
    scales: Equilibration,
    svd: Svd,
    rank: usize,
}

impl TruncatedSvd {
    fn new(
        a: Reader,
        row_exponents: SmallVec<i32>,
        column_count: usize,
        tolerance: f64,
    ) -> Result<Self, LinalgError> {
        let mut scales = Equilibration::with_rows(a, row_exponents, column_count);
        let mut scaled = Mat::from_fn(scales.rows.len(), column_count, |i, j| {
            scale(a(i, j), -scales.get_exponent(i, j))
        });
        for (column, exponent) in scaled.col_iter_mut().zip(&mut *scales.columns) {
            let shift = get_exponent(column.norm_l2()).unwrap_or(0);
            column.iter_mut().for_each(|x| *x = scale(*x, -shift));
            *exponent += shift;
        }
        // Relative errors of `tolerance` in the elements move no singular value further.
        let cutoff = tolerance * scaled.norm_l2();
        let svd = Svd::new(scaled)?;
        let rank = svd.values.iter().filter(|&&value| value > cutoff).count();
        Ok(Self { scales, svd, rank })
    }

    fn get_condition_number(&self) -> f64 {
        let values = &self.svd.values;
        self.rank
            .checked_sub(1)
            .map_or(1.0, |last| values[0] / values[last])
    }

    fn is_better_than(&self, other: &Self) -> bool {
        let improvement = other.get_condition_number() / self.get_condition_number();
        self.rank > other.rank
            || self.rank == other.rank && improvement > scale(1.0, MAX_MODERATE_SPREAD)
    }
}
