//! A few rows times a transposed weight, computed as `(bᵀ aᵀ)ᵀ`. That reads the weight in place,
//! since packing it would take as long as the GEMM. The summation order is unchanged, so the result
//! is bitwise identical.

use super::microkernel::{self, MR, OutputBlock, panel_width};
use super::pack::PackedMatrix;
use super::{BLOCK_BYTES, Gemm, choose_depth_step};
use crate::cpu::copy::block::{Bytes, copy_block};
use crate::cpu::copy::grid::Grid;
use crate::cpu::matmul::matrix::Matrix;
use crate::cpu::simd::dispatch;
use crate::cpu::simd::vector::lanes;
use crate::element::Number;
use crate::parallel::partition;
use crate::storage::Scratch;
use fearless_simd::{Simd, SimdFloatElement};
use std::ops::Range;

/// With more rows or less depth, transposing the output costs as much as packing the weight.
const MAX_ROWS: usize = 64;
const MIN_DEPTH: usize = 128;

/// The columns of the result that one task computes.
const TASK_COLUMNS: usize = 16 * MR;

impl<F: Number<Wide = F> + SimdFloatElement> Gemm<'_, F> {
    pub(super) fn should_transpose(&self, b: Matrix<F>) -> bool {
        // Every row panel of `bᵀ` reads all of `aᵀ`, which must therefore stay in the cache.
        let packed_bytes = b
            .rows
            .saturating_mul(self.a.rows.next_multiple_of(16) * size_of::<F>());
        let is_transposed = b.strides[0] == 1 && b.strides[1] != 1;
        is_transposed
            && self.a.rows <= MAX_ROWS.min(b.columns / 4)
            && b.rows >= MIN_DEPTH
            && packed_bytes <= 2 * BLOCK_BYTES
    }

    /// # Safety
    ///
    /// `b` must be the right-hand operand, whose sizes are those that `self.out` is valid for.
    pub(super) unsafe fn run_transposed(&self, b: Matrix<F>, work: usize) {
        let packed = PackedMatrix::new(self.a.transposed());
        partition::split(b.columns.div_ceil(TASK_COLUMNS), work, &|tasks| {
            for start in tasks.map(|task| task * TASK_COLUMNS) {
                let columns = start..b.columns.min(start + TASK_COLUMNS);
                // SAFETY: the tasks have disjoint columns, and `packed` holds the transpose of
                // `self.a`.
                dispatch!(|simd, FMA| unsafe {
                    self.write_columns(simd, b, &packed, columns.clone())
                });
                if let Some(epilogue) = self.options.epilogue {
                    // SAFETY: this task owns these columns, and has written all their rows.
                    unsafe { epilogue.run(self.out.get().cast(), 0..self.a.rows, columns) };
                }
            }
        });
    }

    /// # Safety
    ///
    /// `columns` must be inside the output, and no other thread may access them. `b` must be the
    /// right-hand operand, and `packed` must hold the transpose of `self.a`.
    #[inline(always)]
    unsafe fn write_columns<S: Simd>(
        &self,
        simd: S,
        b: Matrix<F>,
        packed: &PackedMatrix<F>,
        columns: Range<usize>,
    ) {
        // The last panel is padded with zeros, so whole vectors are stored.
        let row_stride = self.a.rows.next_multiple_of(lanes::<S, F>());
        let mut transposed = Scratch::<F>::new(columns.len() * row_stride);
        let transposed_pointer = transposed.as_mut_ptr().cast::<F>();
        let depth_step = choose_depth_step::<F>(b.rows);
        for row in (0..columns.len()).step_by(MR) {
            let rows = columns.start + row..columns.end.min(columns.start + row + MR);
            for depth_start in (0..b.rows).step_by(depth_step) {
                let output = OutputBlock {
                    first: transposed_pointer.wrapping_add(row * row_stride),
                    row_stride,
                    columns: row_stride,
                    accumulates: depth_start > 0,
                };
                let lhs = b.transposed().submatrix(
                    rows.clone(),
                    depth_start..b.rows.min(depth_start + depth_step),
                );
                // SAFETY: `transposed` is writable for these rows, and `packed` has this depth
                // range of all its columns.
                unsafe {
                    microkernel::run_macrokernel(
                        simd,
                        output,
                        lhs,
                        packed.get_panels(
                            [depth_start, 0],
                            [depth_start, 0],
                            panel_width::<S, F>(),
                        ),
                    )
                };
            }
        }
        let destination = Grid::new(
            self.out.get().wrapping_add(columns.start),
            [b.columns as isize, 1],
        );
        // SAFETY: this thread owns `columns` of the output, and the loop initialised `transposed`.
        unsafe {
            copy_block(
                destination,
                Grid::new(transposed_pointer, [1, row_stride as isize]),
                [self.a.rows, columns.len()],
                Bytes::of::<F>(),
            )
        };
    }
}
