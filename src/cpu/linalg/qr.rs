//! Householder QR in `f64`.
//!
//! faer's QR discards a column whose remainder is below `16 * rows * epsilon` of its norm, which
//! is not backward stable. This one keeps every column, and sums over the rows pairwise.

use faer::linalg::householder::make_householder_in_place;
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut, MatRef, Par};

/// The number of reflectors that are applied together.
const BLOCK_SIZE: usize = 48;

/// `a * b`. The inner axis is summed pairwise, so the error grows as the logarithm of its size.
pub(super) fn multiply(a: MatRef<f64>, b: MatRef<f64>) -> Mat<f64> {
    const CHUNK_LEN: usize = 128;
    const MAX_CHUNK_COUNT: usize = 16;
    let len = a.ncols();
    if len > CHUNK_LEN * MAX_CHUNK_COUNT {
        let (a_first, a_second) = a.split_at_col(len / 2);
        let (b_first, b_second) = b.split_at_row(len / 2);
        return multiply(a_first, b_first) + multiply(a_second, b_second);
    }
    let mut product = Mat::zeros(a.nrows(), b.ncols());
    for start in (0..len).step_by(CHUNK_LEN) {
        let chunk = start..len.min(start + CHUNK_LEN);
        let a = a.get(.., chunk.clone());
        let b = b.get(chunk, ..);
        matmul(product.as_mut(), Accum::Add, a, b, 1.0, Par::Seq);
    }
    product
}

/// `Q` is a product of blocks `I - V inv(T) V'`.
pub(super) struct Qr {
    /// The `V` of each block, side by side, with explicit zeros above the diagonal.
    reflectors: Mat<f64>,
    /// The upper triangular `T` of each block, side by side.
    block_factors: Mat<f64>,
    pub r: Mat<f64>,
}

impl Qr {
    pub(super) fn new(mut a: Mat<f64>) -> Self {
        let size = a.nrows().min(a.ncols());
        let mut block_factors = Mat::zeros(size.clamp(1, BLOCK_SIZE), size);
        let mut r = Mat::zeros(size, a.ncols());
        for start in (0..size).step_by(BLOCK_SIZE) {
            let width = BLOCK_SIZE.min(size - start);
            reduce_panel(
                a.get_mut(start.., start..),
                r.get_mut(start.., start..),
                block_factors.get_mut(..width, start..start + width),
            );
        }
        Self {
            reflectors: a,
            block_factors,
            r,
        }
    }

    /// The first index, `V` and `T` of each block.
    fn get_blocks(&self) -> impl DoubleEndedIterator<Item = (usize, [MatRef<'_, f64>; 2])> {
        let size = self.r.nrows();
        (0..size).step_by(BLOCK_SIZE).map(move |start| {
            let end = size.min(start + BLOCK_SIZE);
            let reflectors = self.reflectors.get(start.., start..end);
            (
                start,
                [
                    reflectors,
                    self.block_factors.get(..end - start, start..end),
                ],
            )
        })
    }

    /// The thin `Q`.
    pub(super) fn compute_q(&self) -> Mat<f64> {
        let mut q = Mat::identity(self.reflectors.nrows(), self.r.nrows());
        for (start, block) in self.get_blocks().rev() {
            reflect(block, q.get_mut(start.., start..), false);
        }
        q
    }

    /// The thin `Q` times `x`.
    pub(super) fn apply_q(&self, mut x: Mat<f64>) -> Mat<f64> {
        x.resize_with(self.reflectors.nrows(), x.ncols(), |_, _| 0.0);
        for (start, block) in self.get_blocks().rev() {
            reflect(block, x.get_mut(start.., ..), false);
        }
        x
    }

    /// The transpose of the thin `Q` times `x`.
    pub(super) fn apply_q_transposed(&self, mut x: Mat<f64>) -> Mat<f64> {
        for (start, block) in self.get_blocks() {
            reflect(block, x.get_mut(start.., ..), true);
        }
        x.truncate(self.r.nrows(), x.ncols());
        x
    }
}

/// Multiplies `target` by a block of reflectors, or by its transpose.
fn reflect([reflectors, factor]: [MatRef<f64>; 2], target: MatMut<f64>, is_transposed: bool) {
    let mut projection = multiply(reflectors.transpose(), target.rb());
    if is_transposed {
        solve_lower_triangular_in_place(factor.transpose(), projection.as_mut(), Par::Seq);
    } else {
        solve_upper_triangular_in_place(factor, projection.as_mut(), Par::Seq);
    }
    matmul(
        target,
        Accum::Add,
        reflectors,
        projection.as_ref(),
        -1.0,
        Par::Seq,
    );
}

/// Replaces the first `factor.ncols()` columns of `a` by their reflectors, applies those to the
/// other columns, and moves as many finished rows to `r`.
fn reduce_panel(a: MatMut<f64>, mut r: MatMut<f64>, mut factor: MatMut<f64>) {
    let width = factor.ncols();
    let (mut panel, mut trailing) = a.split_at_col_mut(width);
    if width == 1 {
        r[(0, 0)] = panel[(0, 0)];
        let tau = make_householder_in_place(&mut r[(0, 0)], panel.rb_mut().get_mut(1.., 0)).tau;
        // An infinite `tau` says that the column is already reduced. A zero reflector does nothing.
        (panel[(0, 0)], factor[(0, 0)]) = if tau.is_infinite() {
            (0.0, 1.0)
        } else {
            (1.0, tau)
        };
    } else {
        let half = width / 2;
        let (first, mut coupling, _, second) = factor.rb_mut().split_at_mut(half, half);
        reduce_panel(panel.rb_mut(), r.rb_mut(), first);
        reduce_panel(
            panel.rb_mut().get_mut(half.., half..),
            r.rb_mut().get_mut(half.., half..),
            second,
        );
        let (left, right) = panel.rb().get(half.., ..).split_at_col(half);
        coupling.copy_from(multiply(left.transpose(), right));
    }
    if trailing.ncols() > 0 {
        reflect([panel.rb(), factor.rb()], trailing.rb_mut(), true);
        let mut finished = trailing.get_mut(..width, ..);
        r.get_mut(..width, width..width + finished.ncols())
            .copy_from(finished.rb());
        finished.fill(0.0);
    }
}
