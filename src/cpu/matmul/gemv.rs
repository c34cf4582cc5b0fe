//! GEMV: matmuls in which one operand has only a few rows. The other operand is read once, in
//! place, and may be widened on load.

use super::matrix::Matrix;
use crate::cpu::error::KernelError;
use crate::cpu::kernel::Kernel;
use crate::cpu::mode::Mode;
use crate::cpu::output::Output;
use crate::cpu::simd::{dispatch, lanes};
use crate::element::Number;
use crate::parallel::partition;
use crate::storage::{Scratch, Strided};
use std::mem::MaybeUninit;

/// Initialises `out` with the dot product of each row of `matrix` and each row of `vectors`, by
/// pairwise summation. The rows must be contiguous. `output_strides` are the strides in `out` of a
/// row of `matrix` and of a row of `vectors`.
pub(crate) fn compute_row_dots<W: Number<Wide = T::Wide>, T: Number>(
    out: &mut [MaybeUninit<T>],
    matrix: Matrix<W>,
    vectors: Matrix<T>,
    output_strides: [usize; 2],
    work: usize,
) {
    fn dot_pairwise<W: Number<Wide = T::Wide>, T: Number>(a: &[W], b: &[T]) -> T::Wide {
        if a.len() <= 4 * lanes::LEAF {
            return dispatch!(|_, FMA| lanes::dots::<W, T, FMA, false>([a, a], b)[0]);
        }
        let half = a.len() / 2;
        let (a, a_rest) = a.split_at(half);
        let (b, b_rest) = b.split_at(half);
        dot_pairwise(a, b).wrapping_add(dot_pairwise(a_rest, b_rest))
    }
    assert!(
        out.len() == matrix.rows.saturating_mul(vectors.rows)
            && (output_strides == [vectors.rows, 1] || output_strides == [1, matrix.rows])
    );
    let output = partition::SharedPtr(out.as_mut_ptr());
    partition::split(matrix.rows, work, &|rows| {
        let write = |i: usize, j: usize, dot| {
            // SAFETY: the assertion puts the offset inside `out`, and only this task has row `i` of
            // `matrix`.
            _ = unsafe {
                (*output
                    .get()
                    .add(i * output_strides[0] + j * output_strides[1]))
                .write(T::narrow(dot))
            }
        };
        // Two rows share each load of a vector. Rows that are far apart are prefetched better.
        let pair_count = if matrix.columns <= 4 * lanes::LEAF {
            rows.len() / 2
        } else {
            0
        };
        if pair_count > 0 {
            dispatch!(|_, FMA| for i in rows.start..rows.start + pair_count {
                for j in 0..vectors.rows {
                    let [first_dot, second_dot] = lanes::dots::<W, T, FMA, true>(
                        [matrix.row(i), matrix.row(i + pair_count)],
                        vectors.row(j),
                    );
                    write(i, j, first_dot);
                    write(i + pair_count, j, second_dot);
                }
            });
        }
        for i in rows.start + 2 * pair_count..rows.end {
            (0..vectors.rows)
                .for_each(|j| write(i, j, dot_pairwise(matrix.row(i), vectors.row(j))));
        }
    });
}

/// The number of rows that are read concurrently: the streams that a hardware prefetcher tracks.
pub(crate) const STREAM_COUNT: usize = 8;

/// Initialises `out` with the sum of the rows of `matrix`, each times its element of `factors`. The
/// partition of the rows among threads does not depend on the thread count.
pub(crate) fn sum_weighted_rows<W: Number<Wide = T>, T: Number>(
    out: &mut [MaybeUninit<T>],
    factors: Matrix<T>,
    matrix: Matrix<W>,
    work: usize,
) {
    #[inline(always)]
    fn accumulate_rows<W: Number<Wide = T>, T: Number, const FMA: bool, const N: usize>(
        sums: &mut [T],
        factors: [T; N],
        rows: [&[W]; N],
    ) {
        assert!(rows.iter().all(|row| row.len() == sums.len()));
        for (column, sum) in sums.iter_mut().enumerate() {
            let mut total = *sum;
            for (row, factor) in rows.iter().zip(factors) {
                // SAFETY: `column < sums.len()`, which is the asserted length of each row.
                total =
                    total.add_product::<FMA>(unsafe { row.get_unchecked(column) }.widen(), factor);
            }
            *sum = total;
        }
    }

    let depth = matrix.rows;
    let len = matrix.columns;
    assert!(out.len() == len && factors.rows == 1 && factors.columns == depth);
    let segment_count = 1 << (depth / 64).min((depth * len) >> 16).clamp(1, 16).ilog2();
    let mut partial_sums = Scratch::new(segment_count * len);
    partition::split_slice(&mut partial_sums, len, work, |first_segment, partials| {
        for (segment, sums) in (first_segment..)
            .zip(crate::storage::uninit::fill_slots(partials, T::zero()).chunks_mut(len))
        {
            let start = depth * segment / segment_count;
            let end = depth * (segment + 1) / segment_count;
            // SAFETY: every `row` is below `depth`, which is `factors.columns`.
            let get_factor = |row: usize| unsafe { *factors.address(0, row) };
            let rows_per_stream = (end - start) / STREAM_COUNT;
            // Each stream reads consecutive rows, which suits the hardware prefetcher.
            dispatch!(|_, FMA| {
                for first_row in start..start + rows_per_stream {
                    let mut stream_factors = [T::zero(); STREAM_COUNT];
                    let mut rows = [&[][..]; STREAM_COUNT];
                    for stream in 0..STREAM_COUNT {
                        (stream_factors[stream], rows[stream]) = (
                            get_factor(first_row + stream * rows_per_stream),
                            matrix.row(first_row + stream * rows_per_stream),
                        );
                    }
                    accumulate_rows::<W, T, FMA, STREAM_COUNT>(sums, stream_factors, rows);
                }
                for row in start + STREAM_COUNT * rows_per_stream..end {
                    accumulate_rows::<W, T, FMA, 1>(sums, [get_factor(row)], [matrix.row(row)]);
                }
            });
        }
    });
    // SAFETY: `filled` initialised every segment of `partial_sums`.
    let (sums, others) = unsafe { partial_sums.assume_init_mut() }.split_at_mut(len);
    dispatch!(|_, FMA| for other in others.chunks(len) {
        sums.iter_mut()
            .zip(other)
            .for_each(|(sum, &term)| *sum = sum.wrapping_add(term));
    });
    out.write_copy_of_slice(sums);
}

/// A matmul of a few `f32` rows and a matrix of 16-bit floats. The matrix is the auxiliary input,
/// and has contiguous rows or columns.
#[derive(Clone, Copy, Debug)]
pub struct WideningMatMul;

impl WideningMatMul {
    /// With more rows, it is faster to widen the matrix first.
    pub(crate) const MAX_ROWS: usize = 3;
}

impl<W: Number<Wide = f32>> Kernel<f32, W> for WideningMatMul {
    type Out = f32;

    fn run<'o, M: Mode>(
        self,
        out: Output<'o, f32>,
        values: &[Strided<f32>],
        auxiliary_inputs: &[Strided<W>],
    ) -> Result<&'o mut [f32], KernelError> {
        let rhs = Matrix::from_operand(auxiliary_inputs[0], false);
        let work = rhs.rows * rhs.columns / 2;
        M::contiguous(values[0], |lhs| {
            let lhs = Matrix::row_major(lhs, out.slots.len() / rhs.columns, rhs.rows);
            if rhs.strides[0] == 1 {
                return compute_row_dots(out.slots, rhs.transposed(), lhs, [1, rhs.columns], work);
            }
            for (row, out) in out.slots.chunks_mut(rhs.columns).enumerate() {
                sum_weighted_rows(out, lhs.submatrix(row..row + 1, 0..lhs.columns), rhs, work);
            }
        });
        // SAFETY: both `compute_row_dots` and `sum_weighted_rows` initialise their whole output.
        Ok(unsafe { out.slots.assume_init_mut() })
    }
}
