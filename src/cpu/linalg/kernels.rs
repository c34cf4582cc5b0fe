//! The kernels of solve, inverse, determinant and Cholesky. They choose the path for each matrix.

use super::dense::BLOCKED_ORDER;
use super::{cholesky, fallback, lu, small};
use crate::cpu::error::KernelError;
use crate::cpu::kernel::Kernel;
use crate::cpu::matmul::plan_batch;
use crate::cpu::mode::Mode;
use crate::cpu::output::Output;
use crate::cpu::simd::dispatch;
use crate::element::Float;
use crate::element::math::BASELINE_FMA;
use crate::error::LinalgError;
use crate::layout::Layout;
use crate::storage::Strided;
use core::convert::identity;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

/// `dispatch!`, except that an inline matrix uses the baseline, so that its size stays a constant.
macro_rules! vectorised {
    ($mode:ident, |$fma:ident| $body:expr) => {
        if const { $mode::INLINE } {
            const $fma: bool = BASELINE_FMA;
            $body
        } else {
            dispatch!(|_, $fma| $body)
        }
    };
}

/// A 16-bit type has too little precision and range for a factorisation.
pub(super) const fn has_fast_path<T>() -> bool {
    size_of::<T>() >= 4
}

/// Calls `f` with the index of each matrix, its zeroed `len` elements of the output, and scratch
/// for a matrix and a vector of order `n`. If any call returns false, this returns `None`.
#[inline(always)]
pub(super) fn for_each_matrix<'o, T: Float, M: Mode>(
    out: Output<'o, T>,
    [len, n]: [usize; 2],
    f: impl Fn(usize, &mut [T], [&mut [T]; 2]) -> bool + Sync,
) -> Option<&'o mut [T]> {
    let has_failed = AtomicBool::new(false);
    let work = (out.slots.len() / len.max(1))
        .saturating_mul(n * n)
        .saturating_mul(n + 16);
    let process_chunk = identity(
        #[inline(always)]
        |first_matrix: usize, chunk: &mut [T]| {
            with_scratch::<T, M>(
                n,
                #[inline(always)]
                |matrix, vector| {
                    for (index, out) in (first_matrix..).zip(chunk.chunks_exact_mut(len.max(1))) {
                        if !f(index, out, [matrix, vector]) {
                            has_failed.store(true, Relaxed);
                        }
                    }
                },
            )
        },
    );
    // `by_rows` does not always inline, and then `n` is no longer a constant.
    let written = if const { M::INLINE } {
        let written = out.fill(T::zero());
        process_chunk(0, written);
        written
    } else {
        out.by_rows::<M>(len, work, process_chunk)
    };
    (!has_failed.into_inner()).then_some(written)
}

/// Calls `f` with scratch for a matrix and a vector of order `n`.
#[inline(always)]
fn with_scratch<T: Float, M: Mode>(n: usize, f: impl FnOnce(&mut [T], &mut [T])) {
    // One inline buffer is at most as large as the matrix.
    let len = if M::INLINE { n * n } else { n * n + n };
    M::scratch(
        len,
        T::zero(),
        #[inline(always)]
        |scratch| {
            let (matrix, vector) = scratch.split_at_mut(n * n);
            if const { M::INLINE } {
                M::scratch(
                    n,
                    T::zero(),
                    #[inline(always)]
                    |vector| f(matrix, vector),
                )
            } else {
                f(matrix, vector)
            }
        },
    )
}

/// Calls `f` with copies of an inline `input` and `output`. If the fallback took the addresses of
/// the originals, the fast path could not keep them in registers.
#[inline(always)]
fn call_with_copies<T: Float, M: Mode, R>(
    input: &[T],
    output: &mut [T],
    f: impl FnOnce(&[T], &mut [T]) -> R,
) -> R {
    if const { !M::INLINE } || output.len() > input.len() {
        return f(input, output);
    }
    M::scratch(
        input.len(),
        T::zero(),
        #[inline(always)]
        |input_copy| {
            M::scratch(
                output.len(),
                T::zero(),
                #[inline(always)]
                |output_copy| {
                    input_copy.copy_from_slice(input);
                    output_copy.copy_from_slice(output);
                    let result = f(input_copy, output_copy);
                    output.copy_from_slice(output_copy);
                    result
                },
            )
        },
    )
}

#[inline(always)]
pub(super) fn get_column_count<T>(a: Strided<T>) -> usize {
    a.sizes()[a.sizes().rank() - 1]
}

/// Copies `rhs` to `out`, or the identity of order `n` if there are none.
#[inline(always)]
pub(super) fn load_rhs<T: Float>(out: &mut [T], rhs: Option<&[T]>, n: usize) {
    match rhs {
        Some(rhs) => out.copy_from_slice(rhs),
        None => {
            out.fill(T::zero());
            (0..n).for_each(|k| out[k * n + k] = T::one());
        }
    }
}

/// Writes the solution to `out`. Returns false if `a` is singular or the solution overflows.
#[inline(always)]
fn solve<T: Float, M: Mode>(
    a: &[T],
    rhs: Option<&[T]>,
    out: &mut [T],
    [n, rhs_columns]: [usize; 2],
    [matrix, vector]: [&mut [T]; 2],
) -> bool {
    if const { has_fast_path::<T>() } {
        if let (None, Ok(&elements)) = (rhs, a.try_into())
            && let Some(inverse) = small::invert_2x2(elements)
        {
            out.copy_from_slice(&inverse);
            return true;
        }
        load_rhs(out, rhs, n);
        let is_solved = if const { M::INLINE } || n < BLOCKED_ORDER {
            matrix.copy_from_slice(a);
            vectorised!(M, |FMA| small::solve::<T, FMA>(
                matrix,
                vector,
                n,
                out,
                rhs_columns
            ))
            .is_some()
        } else {
            M::scratch(out.len(), T::zero(), |columns| {
                lu::solve(a, matrix, n, out, columns)
            })
        };
        if is_solved {
            return true;
        }
        core::hint::cold_path();
    }
    load_rhs(out, rhs, n);
    call_with_copies::<T, M, _>(a, out, |a, out| {
        fallback::solve::<T, M>(a, n, out, rhs_columns)
    })
}

/// Solves for the second operand, or for the identity if there is none.
#[derive(Clone, Copy, Debug)]
pub struct Solve;

impl<T: Float> Kernel<T> for Solve {
    type Out = T;

    #[inline(always)]
    fn run<'o, M: Mode>(
        self,
        out: Output<'o, T>,
        values: &[Strided<T>],
        _: &[Strided<T>],
    ) -> Result<&'o mut [T], KernelError> {
        let n = get_column_count(values[0]);
        let rhs = values[values.len() - 1];
        let rhs_columns = if rhs.sizes().rank() == 1 {
            1
        } else {
            get_column_count(rhs)
        };
        if out.slots.is_empty() {
            return Ok(out.fill(T::zero()));
        }
        let is_batch = out.slots.len() > n * rhs_columns;
        let batch = is_batch.then(|| {
            plan_batch(
                &Layout::dense(values[0].sizes()),
                &Layout::dense(rhs.sizes()),
            )
        });
        let solved = M::contiguous(
            values[0],
            #[inline(always)]
            |matrices| {
                let run = identity(
                    #[inline(always)]
                    |rhs: Option<&[T]>| {
                        for_each_matrix::<T, M>(
                            out,
                            [n * rhs_columns, n],
                            #[inline(always)]
                            |index, out, scratch| {
                                let [matrix_offset, rhs_offset] = batch.map_or([0; 2], |batch| {
                                    batch.offsets(index).map(|offset| offset as usize)
                                });
                                let rhs = rhs.map(|rhs| &rhs[rhs_offset..][..n * rhs_columns]);
                                solve::<T, M>(
                                    &matrices[matrix_offset..][..n * n],
                                    rhs,
                                    out,
                                    [n, rhs_columns],
                                    scratch,
                                )
                            },
                        )
                    },
                );
                if values.len() == 1 {
                    run(None)
                } else {
                    M::contiguous(
                        rhs,
                        #[inline(always)]
                        |rhs| run(Some(rhs)),
                    )
                }
            },
        );
        solved.ok_or(KernelError::Linalg(LinalgError::Singular))
    }
}

#[inline(always)]
fn get_determinant<T: Float, M: Mode>(a: &[T], n: usize, [matrix, vector]: [&mut [T]; 2]) -> T {
    if const { has_fast_path::<T>() } {
        let determinant = if const { M::INLINE } || n < BLOCKED_ORDER {
            matrix.copy_from_slice(a);
            vectorised!(M, |FMA| small::eliminate::<T, FMA>(
                matrix,
                vector,
                n,
                &mut [],
                0
            ))
            .map(|is_odd| small::get_determinant(matrix, n, is_odd))
        } else {
            lu::get_determinant(a, matrix, n)
        };
        if let Some(determinant) = determinant
            && let value = T::from_f64(determinant.get_value())
            && value.is_finite()
        {
            return value;
        }
    }
    call_with_copies::<T, M, _>(a, &mut [], |a, _| fallback::get_determinant::<T, M>(a, n))
}

#[derive(Clone, Copy, Debug)]
pub struct Det;

impl<T: Float> Kernel<T> for Det {
    type Out = T;

    #[inline(always)]
    fn run<'o, M: Mode>(
        self,
        out: Output<'o, T>,
        values: &[Strided<T>],
        _: &[Strided<T>],
    ) -> Result<&'o mut [T], KernelError> {
        let n = get_column_count(values[0]);
        let written = M::contiguous(
            values[0],
            #[inline(always)]
            |matrices| {
                for_each_matrix::<T, M>(
                    out,
                    [1, n],
                    #[inline(always)]
                    |index, out, scratch| {
                        let a = &matrices[index * n * n..][..n * n];
                        out[0] = get_determinant::<T, M>(a, n, scratch);
                        true
                    },
                )
            },
        );
        Ok(written.expect("every matrix has a determinant"))
    }
}

/// Writes the factor to the zeroed `lower`. Returns whether `a` is positive definite.
#[inline(always)]
fn factor_cholesky<T: Float, M: Mode>(
    a: &[T],
    lower: &mut [T],
    n: usize,
    [factor, vector]: [&mut [T]; 2],
) -> bool {
    let mut has_factor = false;
    if const { has_fast_path::<T>() } {
        let is_accepted = vectorised!(M, |FMA| {
            has_factor = cholesky::factor::<T, FMA>(a, factor, n)
                && cholesky::has_pivots_in_range(factor, n);
            cholesky::store(lower, factor, n);
            has_factor && cholesky::is_well_conditioned::<T, FMA>(a, factor, vector, n)
        });
        if is_accepted {
            return true;
        }
    }
    call_with_copies::<T, M, _>(a, lower, |a, lower| {
        fallback::factor_cholesky::<T, M>(a, lower, n, has_factor)
    })
}

/// The lower factor. It reads only the lower triangle.
#[derive(Clone, Copy, Debug)]
pub struct Cholesky;

impl<T: Float> Kernel<T> for Cholesky {
    type Out = T;

    #[inline(always)]
    fn run<'o, M: Mode>(
        self,
        out: Output<'o, T>,
        values: &[Strided<T>],
        _: &[Strided<T>],
    ) -> Result<&'o mut [T], KernelError> {
        let n = get_column_count(values[0]);
        let factors = M::contiguous(
            values[0],
            #[inline(always)]
            |matrices| {
                for_each_matrix::<T, M>(
                    out,
                    [n * n, n],
                    #[inline(always)]
                    |index, out, scratch| {
                        factor_cholesky::<T, M>(
                            &matrices[index * n * n..][..n * n],
                            out,
                            n,
                            scratch,
                        )
                    },
                )
            },
        );
        factors.ok_or(KernelError::Linalg(LinalgError::NotPositiveDefinite))
    }
}
