//! QR, eigenvalues, SVD and least squares for each matrix of a batch. Every element type is scaled
//! by powers of two, decomposed in `f64`, and rounded once.

use super::dense::{Reader, SmallVec, all_finite, read_row_major, write_row_major};
use super::equilibration::Equilibration;
use super::fallback::get_epsilon;
use super::least_squares::Pseudoinverse;
use super::qr::Qr;
use super::scaling::{get_exponent, scale};
use super::spectral::{Svd, diagonalize};
use crate::cpu::matmul::plan_batch;
use crate::cpu::mode::Mode;
use crate::cpu::output::OnHeap;
use crate::element::Float;
use crate::error::LinalgError;
use crate::layout::Layout;
use crate::storage::Strided;
use crate::storage::pool::{allocate_filled, reserve};
use faer::{Mat, MatRef};

#[derive(Clone, Copy)]
pub(crate) enum Decomposition {
    /// Gives Q and R.
    Qr,
    /// Gives the eigenvalues and the eigenvectors.
    SymmetricEigen,
    /// Gives U, the singular values, and the transpose of V.
    Svd,
}

/// The row-major factors of each matrix, one vector for each factor.
pub(crate) fn decompose<T: Float>(
    kind: Decomposition,
    matrices: &[T],
    [row_count, column_count]: [usize; 2],
) -> Result<[Vec<T>; 3], LinalgError> {
    let mut factors = [vec![], vec![], vec![]];
    for a in matrices.chunks((row_count * column_count).max(1)) {
        let a = &read_row_major(a, column_count);
        decompose_in_f64(kind, a, [row_count, column_count], &mut |index, factor| {
            reserve(&mut factors[index], factor.nrows() * factor.ncols());
            for row in factor.row_iter() {
                factors[index].extend(row.iter().map(|&x| T::from_f64(x)));
            }
        })?;
    }
    Ok(factors)
}

/// Calls `store` with the index of each factor, and the factor.
#[inline(never)]
fn decompose_in_f64(
    kind: Decomposition,
    a: Reader,
    [row_count, column_count]: [usize; 2],
    store: &mut dyn FnMut(usize, MatRef<f64>),
) -> Result<(), LinalgError> {
    match kind {
        Decomposition::Qr => {
            let rows = SmallVec::from_fn(row_count, |_| 0);
            let exponents = Equilibration::with_rows(a, rows, column_count).columns;
            let mut qr = Qr::new(Mat::from_fn(row_count, column_count, |i, j| {
                scale(a(i, j), -exponents[j])
            }));
            for (column, &exponent) in qr.r.col_iter_mut().zip(&*exponents) {
                column.iter_mut().for_each(|x| *x = scale(*x, exponent));
            }
            store(0, qr.compute_q().as_ref());
            store(1, qr.r.as_ref());
        }
        Decomposition::SymmetricEigen => {
            let mut a = Mat::from_fn(row_count, row_count, |i, j| a(i.max(j), i.min(j)));
            let exponent = normalize(&mut a)?;
            let (mut values, vectors) = diagonalize(&a)?;
            values.iter_mut().for_each(|x| *x = scale(*x, exponent));
            store(0, values.as_mat());
            store(1, vectors.as_ref());
        }
        Decomposition::Svd => {
            let mut a = Mat::from_fn(row_count, column_count, a);
            let exponent = normalize(&mut a)?;
            let Svd { u, mut values, v } = Svd::new(a)?;
            values
                .iter_mut()
                .for_each(|x| *x = scale(x.abs(), exponent));
            store(0, u.as_ref());
            store(1, values.as_mat());
            store(2, v.transpose());
        }
    }
    Ok(())
}

/// Divides `a` by the power of two that brings its largest element into `1..2`, and returns the
/// exponent of that power.
fn normalize(a: &mut Mat<f64>) -> Result<i32, LinalgError> {
    // faer may return NaN for such a matrix, and say that it converged.
    if !a.is_all_finite() {
        return Err(LinalgError::NoConvergence);
    }
    let exponent = get_exponent(a.norm_max()).unwrap_or(0);
    for column in a.col_iter_mut() {
        column.iter_mut().for_each(|x| *x = scale(*x, -exponent));
    }
    Ok(exponent)
}

/// The `len` row-major elements of the minimum-norm solutions. Batches broadcast as in matmul.
pub(crate) fn solve_least_squares<T: Float>(
    matrices: Strided<T>,
    rhs: Strided<T>,
    len: usize,
) -> Result<Vec<T>, LinalgError> {
    let [.., row_count, column_count] = matrices.sizes()[..] else {
        unreachable!("a matrix has two axes")
    };
    let rhs_columns = match rhs.sizes()[..] {
        [.., _, rhs_columns] => rhs_columns,
        _ => 1,
    };
    let mut solutions = allocate_filled(T::zero(), len);
    if len == 0 || row_count == 0 {
        return Ok(solutions);
    }
    let batch = plan_batch(
        &Layout::dense(matrices.sizes()),
        &Layout::dense(rhs.sizes()),
    );
    OnHeap::contiguous(matrices, |matrices| {
        OnHeap::contiguous(rhs, |rhs| {
            if !all_finite(matrices) {
                return Err(LinalgError::NoConvergence);
            }
            // Consecutive right-hand sides may share their matrix.
            let mut cached = None;
            for (index, solution) in solutions.chunks_mut(column_count * rhs_columns).enumerate() {
                let [offset, rhs_offset] = batch.offsets(index).map(|offset| offset as usize);
                let pseudoinverse = match cached {
                    Some((cached_offset, pseudoinverse)) if cached_offset == offset => {
                        pseudoinverse
                    }
                    _ => Pseudoinverse::new(
                        &read_row_major(&matrices[offset..], column_count),
                        [row_count, column_count],
                        get_epsilon::<T>(),
                    )?,
                };
                pseudoinverse.apply(
                    &read_row_major(&rhs[rhs_offset..], rhs_columns),
                    rhs_columns,
                    &mut write_row_major(solution, rhs_columns),
                );
                cached = Some((offset, pseudoinverse));
            }
            Ok(solutions)
        })
    })
}
