//! The singular value and symmetric eigenvalue decompositions in `f64`, by faer.
//!
//! Its tolerances are absolute, so callers scale the largest element of the matrix to about 1.

use super::condition::get_probe;
use super::qr::{Qr, multiply};
use crate::error::LinalgError;
use crate::storage::pool::allocate_or_throw;
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::evd::{
    ComputeEigenvectors, SelfAdjointEvdParams, self_adjoint_evd, self_adjoint_evd_scratch,
};
use faer::linalg::svd::{ComputeSvdVectors, SvdParams, svd, svd_scratch};
use faer::{Col, Mat, MatRef, Par, Spec};

/// The order from which divide and conquer takes over from the QR algorithm, in each attempt. It is
/// much faster, but faer 0.24 can lose ten digits to repeated singular values, so it is checked.
const RECURSION_THRESHOLDS: [usize; 2] = [128, usize::MAX];

fn allocate_scratch(request: StackReq) -> MemBuffer {
    allocate_or_throw(request.size_bytes(), || MemBuffer::try_new(request).ok())
}

/// The decomposition `u * diag(values) * v'`.
pub(super) struct Svd {
    pub u: Mat<f64>,
    pub values: Col<f64>,
    pub v: Mat<f64>,
}

impl Svd {
    pub(super) fn new(a: Mat<f64>) -> Result<Self, LinalgError> {
        let (row_count, column_count) = a.shape();
        if row_count < column_count {
            let transposed = a.transpose().to_owned();
            drop(a);
            let Self { u, values, v } = Self::new(transposed)?;
            return Ok(Self { u: v, values, v: u });
        }
        if row_count > column_count * 11 / 6 && column_count > 0 {
            let qr = Qr::new(a);
            let mut square = Self::new(qr.r.clone())?;
            square.u = qr.apply_q(square.u);
            return Ok(square);
        }
        let mut result = Self {
            u: Mat::zeros(row_count, column_count),
            values: Col::zeros(column_count),
            v: Mat::zeros(column_count, column_count),
        };
        for threshold in RECURSION_THRESHOLDS {
            let mut parameters = Spec::<SvdParams, f64>::default();
            parameters.recursion_threshold = threshold;
            // This disables faer's own QR.
            parameters.qr_ratio_threshold = f64::INFINITY;
            let thin = ComputeSvdVectors::Thin;
            let scratch = svd_scratch(row_count, column_count, thin, thin, Par::Seq, parameters);
            let Self { u, values, v } = &mut result;
            let status = svd(
                a.as_ref(),
                values.as_diagonal_mut(),
                Some(u.as_mut()),
                Some(v.as_mut()),
                Par::Seq,
                MemStack::new(&mut allocate_scratch(scratch)),
                parameters,
            );
            if status.is_ok()
                && (column_count < threshold
                    || values.iter().rev().is_sorted() && is_accurate(&a, u, values, v))
            {
                return Ok(result);
            }
        }
        Err(LinalgError::NoConvergence)
    }
}

/// The eigenvalues and eigenvectors of the symmetric `a`.
pub(super) fn diagonalize(a: &Mat<f64>) -> Result<(Col<f64>, Mat<f64>), LinalgError> {
    let n = a.nrows();
    let mut values = Col::zeros(n);
    let mut vectors = Mat::zeros(n, n);
    for threshold in RECURSION_THRESHOLDS {
        let mut parameters = Spec::<SelfAdjointEvdParams, f64>::default();
        parameters.recursion_threshold = threshold;
        let scratch = self_adjoint_evd_scratch(n, ComputeEigenvectors::Yes, Par::Seq, parameters);
        let status = self_adjoint_evd(
            a.as_ref(),
            values.as_diagonal_mut(),
            Some(vectors.as_mut()),
            Par::Seq,
            MemStack::new(&mut allocate_scratch(scratch)),
            parameters,
        );
        if status.is_ok() && (n < threshold || is_accurate(a, &vectors, &values, &vectors)) {
            return Ok((values, vectors));
        }
    }
    Err(LinalgError::NoConvergence)
}

/// Checks `a * v = u * diag(values)` and the orthogonality of `u` and `v` on a pseudorandom vector.
fn is_accurate(a: &Mat<f64>, u: &Mat<f64>, values: &Col<f64>, v: &Mat<f64>) -> bool {
    let n = values.nrows();
    let probe = Mat::from_fn(n, 1, |i, _| get_probe(i));
    let tolerance = n as f64 * f64::EPSILON * probe.norm_l2();
    let apply = |matrix: MatRef<f64>, x: &Mat<f64>| multiply(matrix, x.as_ref());
    let is_orthogonal = |q: &Mat<f64>| {
        (apply(q.transpose(), &apply(q.as_ref(), &probe)) - &probe).norm_l2() <= tolerance
    };
    let scaled_probe = Mat::from_fn(n, 1, |i, _| values[i] * probe[(i, 0)]);
    let residual = apply(a.as_ref(), &apply(v.as_ref(), &probe)) - apply(u.as_ref(), &scaled_probe);
    residual.norm_l2() <= tolerance * values.norm_max() && is_orthogonal(u) && is_orthogonal(v)
}
