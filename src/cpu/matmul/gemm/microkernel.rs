//! The GEMM microkernel: `MR` rows by `NR` columns of the output, accumulated in registers.

use crate::cpu::matmul::matrix::Matrix;
use crate::cpu::matmul::small::accumulate_tile;
use crate::cpu::simd::vector::{Vector, lanes, load, prefetch, store};
use fearless_simd::{Simd, SimdBase, SimdFloatElement};

/// The maximum number of output rows that one microkernel call computes.
pub(super) const MR: usize = 6;

/// `NR` in vectors. The accumulators take three quarters of the registers, of which AVX-512 and
/// NEON have 32, and other instruction sets 16.
#[inline(always)]
const fn vectors_per_panel<S: Simd>() -> usize {
    if S::f32s::LEN == 16 || cfg!(target_arch = "aarch64") {
        4
    } else {
        2
    }
}

/// `NR`: the number of columns in a panel.
#[inline(always)]
pub(super) const fn panel_width<S: Simd, F: SimdFloatElement>() -> usize {
    vectors_per_panel::<S>() * lanes::<S, F>()
}

/// The right-hand operand, as panels of `panel_width` columns.
#[derive(Clone, Copy)]
pub(super) struct Panels<F> {
    pub first: *const F,
    /// In elements, like `panel_stride`.
    pub row_stride: isize,
    pub panel_stride: usize,
    /// The distance in elements to the next block, or 0 for no prefetch. The first two row panels
    /// each prefetch half of that block.
    pub prefetch_distance: usize,
}

/// A block of the row-major output.
#[derive(Clone, Copy)]
pub(super) struct OutputBlock<F> {
    pub first: *mut F,
    pub row_stride: usize,
    pub columns: usize,
    /// Whether the block holds partial sums to add to. Otherwise it is overwritten.
    pub accumulates: bool,
}

/// Multiplies `a` by `b` into `output`, at most `MR` rows at a time.
///
/// # Safety
///
/// `output` must be writable for `a.rows` rows, and initialised if `output.accumulates`. `b` must
/// be readable for `a.columns` rows of `output.columns` columns, rounded up to whole vectors.
#[inline(always)]
pub(super) unsafe fn run_macrokernel<S: Simd, F: SimdFloatElement>(
    simd: S,
    output: OutputBlock<F>,
    a: Matrix<F>,
    b: Panels<F>,
) {
    // The indirect call compiles each row count once per SIMD level, with its own register
    // allocation.
    #[allow(clippy::type_complexity)]
    let kernels: [unsafe fn(S, OutputBlock<F>, Matrix<F>, Panels<F>); MR] = [
        multiply_row_panel::<S, F, 1>,
        multiply_row_panel::<S, F, 2>,
        multiply_row_panel::<S, F, 3>,
        multiply_row_panel::<S, F, 4>,
        multiply_row_panel::<S, F, 5>,
        multiply_row_panel::<S, F, 6>,
    ];
    let mut row = 0;
    let half_width = if b.prefetch_distance > 0 {
        panel_width::<S, F>() / 2
    } else {
        0
    };
    let mut prefetch_distances =
        [b.prefetch_distance, b.prefetch_distance + half_width].into_iter();
    while row < a.rows {
        // With fewer than four rows, the latency of the accumulators stalls the pipeline.
        let row_count = match a.rows - row {
            remaining @ 7..=9 => remaining.div_ceil(2),
            remaining => remaining.min(MR),
        };
        let first = output.first.wrapping_add(row * output.row_stride);
        // SAFETY: `row..row + row_count` is within the rows of `a` and `output`, and the kernel's
        // `ROWS` is `row_count`.
        unsafe {
            kernels[row_count - 1](
                simd,
                OutputBlock { first, ..output },
                a.submatrix(row..row + row_count, 0..a.columns),
                Panels {
                    prefetch_distance: prefetch_distances.next().unwrap_or(0),
                    ..b
                },
            )
        };
        row += row_count;
    }
}

/// # Safety
///
/// As for `run_macrokernel`, and `a.rows` must be `ROWS`.
#[inline(never)]
unsafe fn multiply_row_panel<S: Simd, F: SimdFloatElement, const ROWS: usize>(
    simd: S,
    mut output: OutputBlock<F>,
    a: Matrix<F>,
    mut b: Panels<F>,
) {
    simd.vectorize(
        #[inline(always)]
        move || {
            macro_rules! run_and_advance {
                ($vectors:literal, $advance:expr) => {{
                    // SAFETY: the loop condition puts the start of the last vector inside `output`.
                    unsafe { run_microkernel::<S, F, ROWS, $vectors>(simd, output, a, b) };
                    output.columns = output.columns.saturating_sub($vectors * lanes::<S, F>());
                    output.first = output.first.wrapping_add($vectors * lanes::<S, F>());
                    b.first = b.first.wrapping_add($advance);
                }};
            }
            let lanes = lanes::<S, F>();
            let is_wide = const { vectors_per_panel::<S>() == 4 };
            if const { vectors_per_panel::<S>() == 4 } {
                while output.columns > 3 * lanes {
                    run_and_advance!(4, b.panel_stride);
                }
            }
            while output.columns > lanes {
                run_and_advance!(2, if is_wide { 2 * lanes } else { b.panel_stride });
            }
            if output.columns > 0 {
                // SAFETY: the only vector starts inside `output`.
                unsafe { run_microkernel::<S, F, ROWS, 1>(simd, output, a, b) };
            }
        },
    )
}

/// Computes a tile of `ROWS` rows and `VECTORS` vectors.
///
/// # Safety
///
/// As for `multiply_row_panel`, and the last vector must start inside `output`.
#[inline(always)]
unsafe fn run_microkernel<S: Simd, F: SimdFloatElement, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    output: OutputBlock<F>,
    a: Matrix<F>,
    b: Panels<F>,
) {
    let lanes = lanes::<S, F>();
    macro_rules! accumulate {
        ($prefetches:literal) => {
            accumulate_tile::<S, Vector<S, F>, ROWS, VECTORS>(
                simd,
                a,
                b.first,
                b.row_stride,
                #[inline(always)]
                |_, row, vector_index| {
                    if $prefetches && vector_index < VECTORS / 2 {
                        prefetch(row.wrapping_add(b.prefetch_distance + vector_index * lanes));
                    }
                    load(simd, row.add(vector_index * lanes))
                },
            )
        };
    }
    // A redundant prefetch slows the loop by 10%, so it is compiled with and without one.
    // SAFETY: the panel has `a.columns` rows of `VECTORS` vectors.
    let sums = unsafe {
        if VECTORS * lanes == panel_width::<S, F>() && b.prefetch_distance > 0 {
            accumulate!(true)
        } else {
            accumulate!(false)
        }
    };

    // SAFETY: only the first `output.columns` columns are accessed, and they are read only if
    // `output.accumulates`.
    unsafe {
        if output.columns < VECTORS * lanes {
            return write_edge_tile::<S, F>(output, { sums }.as_flattened(), VECTORS);
        }
        for (row, sums) in sums.into_iter().enumerate() {
            for (vector_index, sum) in sums.into_iter().enumerate() {
                let address = output
                    .first
                    .add(row * output.row_stride + vector_index * lanes);
                store(
                    address,
                    if output.accumulates {
                        sum + load::<S, Vector<S, F>>(simd, address)
                    } else {
                        sum
                    },
                );
            }
        }
    }
}

/// Stores a tile that extends past the last column of `output`.
///
/// # Safety
///
/// `output` must be writable for `sums.len() / vector_count` rows, and initialised if
/// `output.accumulates`.
#[inline(never)]
unsafe fn write_edge_tile<S: Simd, F: SimdFloatElement>(
    output: OutputBlock<F>,
    sums: &[Vector<S, F>],
    vector_count: usize,
) {
    for (row, sums) in sums.chunks(vector_count).enumerate() {
        for (first_column, sums) in (0..).step_by(lanes::<S, F>()).zip(sums) {
            for (column, &sum) in (first_column..output.columns).zip(sums.as_slice()) {
                // SAFETY: `row` and `column` are inside `output`.
                unsafe {
                    let address = output.first.add(row * output.row_stride + column);
                    address.write(if output.accumulates {
                        sum + *address
                    } else {
                        sum
                    });
                }
            }
        }
    }
}
