//! Blocked factorisations of column-major slices, by the `faer` crate.
//!
//! Every call of faer, here and elsewhere, names `Par::Seq`. Its methods and operators on matrices
//! read a global setting instead, which becomes parallel if any crate enables faer's `rayon`
//! feature, and would make results depend on the number of threads.

use super::dense::Triangular;
use crate::cpu::simd::vector::{cast_slice, cast_slice_mut};
use crate::element::Float;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};
use faer::linalg::triangular_solve;
use faer::prelude::default;
use faer::{MatMut, MatRef, Par};

/// Evaluates `$body` with `$real` as `f64` if `$element` has its size, and otherwise as `f32`.
macro_rules! with_real_type {
    ($element:ident as $real:ident => $body:expr) => {
        if const { size_of::<$element>() == 8 } {
            type $real = f64;
            $body
        } else {
            type $real = f32;
            $body
        }
    };
}

/// Views `elements` as a matrix of `F`, which must be `T`.
fn view<T: 'static, F: 'static>(elements: &[T], row_count: usize) -> MatRef<'_, F> {
    let elements = cast_slice(elements);
    MatRef::from_column_major_slice(elements, row_count, elements.len() / row_count)
}

fn view_mut<T: 'static, F: 'static>(elements: &mut [T], row_count: usize) -> MatMut<'_, F> {
    let column_count = elements.len() / row_count;
    let elements = cast_slice_mut(elements);
    MatMut::from_column_major_slice_mut(elements, row_count, column_count)
}

/// Factors `a` in place with partial pivoting. Step `k` exchanges rows `k` and `row_swaps[k]`.
pub(super) fn factor_lu<T: Float>(a: &mut [T], row_swaps: &mut [usize]) {
    let n = row_swaps.len();
    let [mut order, mut inverse_order] = [(); 2].map(|()| vec![0usize; n]);
    with_real_type!(T as F => {
        let mut memory = MemBuffer::new(lu_in_place_scratch::<usize, F>(n, n, Par::Seq, default()));
        let stack = MemStack::new(&mut memory);
        lu_in_place(view_mut::<T, F>(a, n), &mut order, &mut inverse_order, Par::Seq, stack, default());
    });
    for k in 0..n {
        // An earlier step has moved the row, if it started above `k`.
        let mut row = order[k];
        while row < k {
            row = row_swaps[row];
        }
        row_swaps[k] = row;
    }
}

/// Factors the lower triangle of `a` in place. Returns whether every pivot is positive.
#[inline(never)]
pub(super) fn factor_cholesky<T: Float>(a: &mut [T], n: usize) -> bool {
    with_real_type!(T as F => {
        let mut memory = MemBuffer::new(cholesky_in_place_scratch::<F>(n, Par::Seq, default()));
        let stack = MemStack::new(&mut memory);
        cholesky_in_place(view_mut::<T, F>(a, n), default(), Par::Seq, stack, default()).is_ok()
    })
}

/// The blocked form of `dense::solve_triangular`.
pub(super) fn solve_triangular<T: Float>(
    factors: &[T],
    n: usize,
    triangle: Triangular,
    is_transposed: bool,
    columns: &mut [T],
) {
    with_real_type!(T as F => {
        let factors = view::<T, F>(factors, n);
        let factors = if is_transposed { factors.transpose() } else { factors };
        let solve = match (triangle, is_transposed) {
            (Triangular::UnitLower, false) => triangular_solve::solve_unit_lower_triangular_in_place,
            (Triangular::UnitLower, true) => triangular_solve::solve_unit_upper_triangular_in_place,
            (Triangular::Lower, false) | (Triangular::Upper, true) => triangular_solve::solve_lower_triangular_in_place,
            (Triangular::Lower, true) | (Triangular::Upper, false) => triangular_solve::solve_upper_triangular_in_place,
        };
        solve(factors, view_mut::<T, F>(columns, n), Par::Seq)
    })
}
