//! SYRK: the product of a matrix and its transpose, of which only one triangle is computed.

use super::gemm::{self, GemmOptions, Rhs};
use super::matrix::Matrix;
use crate::cpu::copy::block::{Bytes, copy_block};
use crate::cpu::copy::grid::Grid;
use crate::element::Number;
use crate::storage::Scratch;
use std::mem::MaybeUninit;

/// The height of a row block is a multiple of this, and so of every vector length.
const ROW_UNIT: usize = 32;

/// Whether `b` is the transpose of `a`, and the saved multiply-adds outweigh the copies.
pub(crate) fn should_use_syrk<T: Number>(a: Matrix<T>, b: Matrix<T>) -> bool {
    gemm::supports::<T>()
        && a.as_ptr() == b.as_ptr()
        && a.rows == b.columns
        && a.strides == b.transposed().strides
        && a.rows >= 2 * ROW_UNIT
        && a.columns >= 256
}

/// Initialises `out` with `a * aᵀ`. Each row block is computed up to the diagonal, and mirrored.
pub(crate) fn multiply<'o, T: Number>(
    out: &'o mut [MaybeUninit<T>],
    a: Matrix<T>,
    work: usize,
) -> &'o mut [T] {
    let order = a.rows;
    let depth_range = 0..a.columns;
    assert!(out.len() == order.saturating_mul(order));
    let block_rows = order.div_ceil(6).next_multiple_of(ROW_UNIT);
    let mut scratch = Scratch::new(block_rows * order);
    let output = Grid::new(out.as_mut_ptr(), [order as isize, 1]);
    for start in (0..order).step_by(block_rows) {
        let end = order.min(start + block_rows);
        let lhs = a.submatrix(start..end, depth_range.clone());
        let rhs = a.submatrix(0..end, depth_range.clone()).transposed();
        let row_block = gemm::multiply(
            &mut scratch[..lhs.rows * end],
            lhs,
            Rhs::Matrix(rhs),
            work / order * end / order * block_rows,
            GemmOptions::default(),
        );
        let row_block = Grid::new(row_block.as_ptr(), [end as isize, 1]);
        // SAFETY: `row_block` has `lhs.rows` rows of `end` columns, and both destinations are
        // inside the `order` by `order` output.
        unsafe {
            copy_block(
                output.offset(start, 0),
                row_block,
                [lhs.rows, end],
                Bytes::of::<T>(),
            );
            copy_block(
                output.offset(0, start),
                row_block.transposed(),
                [start, lhs.rows],
                Bytes::of::<T>(),
            );
        }
    }
    // SAFETY: the row blocks and their transposes cover the output.
    unsafe { out.assume_init_mut() }
}
