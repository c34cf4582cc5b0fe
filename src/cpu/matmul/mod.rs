//! Matmul, with batching and broadcasting, and the choice among its kernels.

#[cfg(feature = "std")]
pub(crate) mod contraction;
pub(crate) mod cross;
pub(crate) mod einsum;
#[cfg(feature = "std")]
pub(crate) mod gemm;
#[cfg(feature = "std")]
pub(crate) mod gemv;
pub(crate) mod matrix;
pub(crate) mod small;
#[cfg(feature = "std")]
pub(crate) mod syrk;

use crate::cpu::error::KernelError;
#[cfg(feature = "std")]
use crate::cpu::kernel::FusionContext;
use crate::cpu::kernel::Kernel;
use crate::cpu::mode::Mode;
#[cfg(feature = "std")]
use crate::cpu::output::OnHeap;
use crate::cpu::output::Output;
use crate::cpu::simd::{baseline, dispatch};
use crate::element::math::BASELINE_FMA;
use crate::element::{DType, Number};
use crate::layout::{Layout, Offsets, Plan, Sizes, Step};
use crate::parallel::partition;
use crate::storage::Strided;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
#[cfg(feature = "std")]
use gemm::{GemmOptions, MULTIPLY_ADDS_PER_WORK, Rhs};
use matrix::Matrix;
use num_complex::Complex;
use small::{DynamicSizes, SquareSizes, StaticSizes, multiply_small, multiply_strided};

#[derive(Clone, Copy, Debug)]
pub struct MatMul;

impl<T: Number> Kernel<T> for MatMul {
    type Out = T;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn run<'o, M: Mode>(
        self,
        out: Output<'o, T>,
        values: &[Strided<T>],
        _: &[Strided<T>],
    ) -> Result<&'o mut [T], KernelError> {
        let lhs = values[0];
        let rhs = values[1];
        if lhs.layout().is_empty() || rhs.layout().is_empty() {
            return Ok(out.fill(T::zero()));
        }
        if const { M::INLINE } {
            if lhs.layout().rank() <= 2 && rhs.layout().rank() <= 2 {
                let [a, b] =
                    [lhs, rhs].map(|x| x.as_slice().expect("inline tensors are contiguous"));
                multiply_inline::<T, M>(out.slots, a, b);
            } else {
                let a = Matrix::from_operand(lhs, true);
                let b = Matrix::from_operand(rhs, false);
                let batch = plan_batch(lhs.layout(), rhs.layout());
                // SAFETY: `batch` was planned from the operands of `a` and `b`.
                unsafe { multiply_small_batch(out.slots, a, b, batch, 0) };
            }
        } else {
            #[cfg(feature = "std")]
            return Ok(multiply_on_heap(out, lhs, rhs, &FusionContext::default()));
        }
        // SAFETY: `multiply_inline` and `multiply_small_batch` initialise their whole output.
        Ok(unsafe { out.slots.assume_init_mut() })
    }

    #[cfg(feature = "std")]
    fn run_with<'o>(
        self,
        out: Output<'o, T>,
        values: &[Strided<T>],
        _: &[Strided<T>],
        context: &FusionContext,
    ) -> Result<&'o mut [T], KernelError> {
        let lhs = values[0];
        let rhs = values[1];
        let columns = *out.sizes.last().unwrap_or(&1);
        Ok(
            match gemm::supports::<T>()
                && !lhs.layout().is_empty()
                && !rhs.layout().is_empty()
                && rhs.layout().rank() > 1
            {
                true => {
                    // The epilogue's column indices refer to the last axis of the output.
                    assert!(rhs.sizes().last() == Some(&columns));
                    multiply_on_heap(out, lhs, rhs, context)
                }
                false => context.run_epilogue(self.run::<OnHeap>(out, values, &[])?, columns),
            },
        )
    }
}

/// The sizes come from the types, so they stay constants inside a dispatch.
#[cfg_attr(not(debug_assertions), inline(always))]
fn multiply_inline<T: Number, M: Mode>(out: &mut [MaybeUninit<T>], a: &[T], b: &[T]) {
    const fn get_sizes<M: Mode>() -> [usize; 3] {
        let depth = M::FIRST.at(M::FIRST.rank().saturating_sub(1));
        match M::FIRST.count().checked_div(depth) {
            Some(rows @ 1..) => [rows, depth, M::RESULT.count() / rows],
            _ => [0; 3],
        }
    }
    struct InlineSizes<M>(PhantomData<M>);
    impl<M: Mode> StaticSizes for InlineSizes<M> {
        const RESULT: Option<[usize; 2]> = Some([get_sizes::<M>()[0], get_sizes::<M>()[2]]);
    }
    macro_rules! run_with {
        ($level:ident) => {
            $level!(|simd, FMA| {
                let [rows, depth, columns] = const { get_sizes::<M>() };
                multiply_small::<_, T, InlineSizes<M>, FMA>(
                    simd,
                    out,
                    Matrix::row_major(a, rows, depth),
                    Matrix::row_major(b, depth, columns),
                )
            })
        };
    }
    // For smaller sizes, the dispatch costs more than wider vectors save.
    if const { M::FIRST.count() * get_sizes::<M>()[2] > 256 } {
        run_with!(dispatch)
    } else {
        run_with!(baseline)
    }
}

/// The loops over the batch axes of two operands, in the order of the output.
#[inline]
pub(crate) fn plan_batch(lhs: &Layout, rhs: &Layout) -> Plan<2> {
    let batches = [lhs, rhs].map(|layout| layout.leading(layout.rank().saturating_sub(2)));
    let get_sizes = |axis_from_end: usize| {
        batches.map(|batch| {
            batch
                .rank()
                .checked_sub(axis_from_end)
                .map_or(1, |axis| batch.shape()[axis])
        })
    };
    let rank = batches[0].rank().max(batches[1].rank());
    let sizes = Sizes::collect(
        (1..=rank)
            .rev()
            .map(get_sizes)
            .map(|[lhs, rhs]| lhs.max(rhs)),
    );
    Plan::in_order((0..rank).map(|axis| Step {
        size: sizes[axis],
        strides: batches.map(|batch| batch.broadcast_stride(&sizes, axis)),
    }))
}

/// Up to this many multiply-adds, unblocked loops take less time than the setup of a GEMM.
const MAX_SMALL_MULTIPLY_ADDS: usize = 4096;

/// Whether the rows of `a` and the columns of `b` are contiguous and long, and either are few.
#[inline(always)]
fn should_use_gemv<T>(a: Matrix<T>, b: Matrix<T>) -> bool {
    a.strides[1] == 1
        && b.strides[0] == 1
        && a.columns >= 16
        && a.rows.min(b.columns) <= 1 + 2 * usize::from(a.columns >= 128)
}

/// The maximum number of elements of a right-hand operand that is copied to the stack.
#[cfg(feature = "std")]
const MAX_TINY_RHS_LEN: usize = 2048;

#[cfg(feature = "std")]
#[inline(always)]
fn is_tiny<T>(a: Matrix<T>, b: Matrix<T>) -> bool {
    let rhs_len = b.rows * b.columns;
    rhs_len <= MAX_TINY_RHS_LEN && b.columns >= 3 && a.rows <= 8 * MAX_SMALL_MULTIPLY_ADDS / rhs_len
}

/// One float matmul for which `is_tiny` holds, without a batch plan.
#[cfg(feature = "std")]
#[inline(always)]
fn multiply_tiny<'o, T: Number>(
    out: &'o mut [MaybeUninit<T>],
    a: Matrix<T>,
    mut b: Matrix<T>,
) -> &'o mut [T] {
    use crate::cpu::copy::block::{Bytes, copy_block};
    use crate::cpu::copy::grid::Grid;
    let mut rhs_buffer = crate::storage::tile::Tile::<{ 8 * MAX_TINY_RHS_LEN }>::new();
    if b.strides[1] != 1 {
        assert!(size_of::<T>() <= 8 && b.rows * b.columns <= MAX_TINY_RHS_LEN);
        let copy = rhs_buffer.as_mut_ptr().cast_const().cast::<T>();
        let sizes = [b.rows, b.columns];
        let strides = [b.columns as isize, 1];
        // SAFETY: the assertion checked that `rhs_buffer` holds all elements of `b`. It outlives
        // `b`, and is not written after the copy.
        b = unsafe {
            copy_block(
                Grid::new(copy, strides),
                Grid::new(b.as_ptr(), b.strides),
                sizes,
                Bytes::of::<T>(),
            );
            Matrix::from_raw(copy, sizes, strides)
        };
    }
    let out = &mut out[..a.rows * b.columns];
    // SAFETY: there is one product, so the strides between matrices are unused.
    unsafe { multiply_contiguous_run::<T, DynamicSizes>(out, a, b, [0, 0]) };
    // SAFETY: `multiply_contiguous_run` initialised all of `out`.
    unsafe { out.assume_init_mut() }
}

/// One matmul of non-empty `f32` or `f64` matrices, on the calling thread.
#[cfg(feature = "std")]
pub(crate) fn multiply<'o, T: Number>(
    out: &'o mut [MaybeUninit<T>],
    a: Matrix<T>,
    b: Matrix<T>,
) -> &'o mut [T] {
    let out = &mut out[..a.rows.saturating_mul(b.columns)];
    if is_tiny(a, b) {
        return multiply_tiny(out, a, b);
    } else if !should_use_gemv(a, b) {
        return gemm::multiply(out, a, Rhs::Matrix(b), 0, GemmOptions::default());
    }
    run_gemv(out, a, b, 0);
    // SAFETY: `run_gemv` initialised all of `out`.
    unsafe { out.assume_init_mut() }
}

/// Never inlined, so that other crates link to the instances that this one compiled. `context` is
/// empty unless `T` is `f32` or `f64` and `rhs` has rank 2 or more.
#[cfg(feature = "std")]
#[inline(never)]
fn multiply_on_heap<'o, T: Number>(
    out: Output<'o, T>,
    lhs: Strided<T>,
    rhs: Strided<T>,
    context: &FusionContext,
) -> &'o mut [T] {
    let mut a = Matrix::from_operand(lhs, true);
    let b = Matrix::from_operand(rhs, false);
    if const { matches!(T::DTYPE, Some(DType::F32 | DType::F64)) }
        && out.slots.len() == a.rows * b.columns
        && is_tiny(a, b)
    {
        return context.run_epilogue(multiply_tiny(out.slots, a, b), b.columns);
    }
    let mut batch = plan_batch(lhs.layout(), rhs.layout());
    // Consecutive left-hand matrices with the same right-hand matrix merge into one tall matrix.
    if let Step {
        size,
        strides: [stride, 0],
    } = batch.innermost()
        && size > 1
        && (a.rows == 1 || stride == a.strides[0] * a.rows as isize)
    {
        batch.take(0);
        let strides = [stride / a.rows as isize, a.strides[1]];
        // SAFETY: the rows of the result are those of the `size` matrices that are `stride` apart.
        a = unsafe { a.with_layout([a.rows * size, a.columns], strides) };
    }
    let len = a.rows.saturating_mul(b.columns);
    assert!(a.columns == b.rows && out.slots.len() == batch.len().saturating_mul(len));
    let multiply_adds = len.saturating_mul(a.columns);
    let work = multiply_adds / MULTIPLY_ADDS_PER_WORK
        + (a.rows + b.columns).saturating_mul(a.columns) / 2
        + len;
    let is_large = multiply_adds > MAX_SMALL_MULTIPLY_ADDS;
    let uses_gemv = should_use_gemv(a, b);
    if const { size_of::<T>() < size_of::<T::Wide>() } && is_large && !uses_gemv {
        let wide = OnHeap::in_wide(out, [lhs, rhs], |out, values| {
            Ok(multiply_on_heap(out, values[0], values[1], context))
        });
        return wide.expect("matmul returns no `KernelError`");
    } else if const { matches!(T::DTYPE, Some(DType::Complex32 | DType::Complex64)) }
        && is_large
        && !uses_gemv
        && a.rows >= 8
    {
        return match size_of::<T>() {
            8 => multiply_complex::<T, f32>(out, lhs, rhs),
            _ => multiply_complex::<T, f64>(out, lhs, rhs),
        };
    } else if batch.len() == 1 && crate::cpu::matmul::syrk::should_use_syrk(a, b) {
        return context.run_epilogue(
            crate::cpu::matmul::syrk::multiply(out.slots, a, work),
            b.columns,
        );
    } else if uses_gemv || is_large && gemm::supports::<T>() {
        // An output column has the same layout as a row, and only a row fills the vector lanes.
        let is_swapped = !uses_gemv && b.columns == 1 && a.strides[0] == 1;
        let options = GemmOptions {
            epilogue: context.epilogue,
            packed_cache: context
                .packed_cache
                .filter(|_| batch.len() == 1)
                .map(|cache| (cache, rhs.untyped())),
        };
        partition::split_batch(out.slots, len, work, |first_matrix, slots, work| {
            for ((batch_index, slots), [a_offset, b_offset]) in (first_matrix..)
                .zip(slots.chunks_mut(len))
                .zip(Offsets::new(batch, first_matrix..batch.len()))
            {
                // SAFETY: `batch` yields the offsets of the operands' matrices.
                let (a, b) = unsafe { (a.offset(a_offset), b.offset(b_offset)) };
                match (uses_gemv, is_swapped) {
                    (true, _) => run_gemv(slots, a, b, work),
                    (_, true) => {
                        _ = gemm::multiply(
                            slots,
                            b.transposed(),
                            Rhs::Matrix(a.transposed()),
                            work,
                            GemmOptions::default(),
                        )
                    }
                    // SAFETY: `slots` starts `batch_index * a.rows` rows into the epilogue's output.
                    _ => unsafe {
                        gemm::with_row_offset(
                            options,
                            batch_index * a.rows,
                            b.columns * size_of::<T>(),
                            |options| _ = gemm::multiply(slots, a, Rhs::Matrix(b), work, options),
                        )
                    },
                }
            }
        });
        if !uses_gemv && !is_swapped {
            // SAFETY: the chunks cover the output, and `gemm::multiply` initialised each one.
            return unsafe { out.slots.assume_init_mut() };
        }
    } else if b.strides[1] != 1 && b.columns > 1 && is_large {
        return OnHeap::contiguous(rhs, |copy| {
            multiply_on_heap(
                out,
                lhs,
                Strided::new(copy, &Layout::dense(rhs.sizes())),
                context,
            )
        });
    } else if batch.len() == 1 {
        partition::split_slice(out.slots, b.columns, work, |first_row, slots| {
            let rows = a.submatrix(first_row..first_row + slots.len() / b.columns, 0..a.columns);
            // SAFETY: `batch` has one matrix, at offset 0.
            unsafe { multiply_small_batch(slots, rows, b, batch, 0) };
        });
    } else {
        partition::split_slice(
            out.slots,
            len,
            work.saturating_mul(batch.len()),
            // SAFETY: `batch` was planned from the operands of `a` and `b`.
            |first_matrix, slots| unsafe { multiply_small_batch(slots, a, b, batch, first_matrix) },
        );
    }
    // SAFETY: the chunks cover the output, and every kernel initialises its whole chunk.
    context.run_epilogue(unsafe { out.slots.assume_init_mut() }, b.columns)
}

/// Runs GEMV with the larger of `a` and `b` as the matrix.
#[cfg(feature = "std")]
fn run_gemv<T: Number>(out: &mut [MaybeUninit<T>], a: Matrix<T>, b: Matrix<T>, work: usize) {
    match a.rows >= b.columns {
        true => {
            crate::cpu::matmul::gemv::compute_row_dots(out, a, b.transposed(), [b.columns, 1], work)
        }
        false => {
            crate::cpu::matmul::gemv::compute_row_dots(out, b.transposed(), a, [1, b.columns], work)
        }
    }
}

/// Computes a complex matmul as a real one of twice the sizes, in which each `x + yi` of `rhs`
/// becomes the block `[[x, y], [-y, x]]`. `T` must be `Complex<F>`.
#[cfg(feature = "std")]
fn multiply_complex<'o, T: Number, F: Number>(
    out: Output<'o, T>,
    lhs: Strided<T>,
    rhs: Strided<T>,
) -> &'o mut [T] {
    use core::any::TypeId;
    assert!(TypeId::of::<T>() == TypeId::of::<Complex<F>>());
    fn as_real<T: 'static, F: 'static>(x: &[T]) -> &[F] {
        let x = crate::cpu::simd::vector::cast_slice::<T, Complex<F>>(x);
        // SAFETY: a `Complex<F>` is laid out as `[F; 2]`.
        unsafe { core::slice::from_raw_parts(x.as_ptr().cast(), 2 * x.len()) }
    }
    let double_axis = |sizes: &Sizes, axis_from_end: usize| {
        sizes.with(
            sizes.rank() - axis_from_end,
            2 * sizes[sizes.rank() - axis_from_end],
        )
    };
    let rhs_sizes = if rhs.layout().rank() == 1 {
        Sizes::new(&[rhs.layout().len(), 1])
    } else {
        *rhs.sizes()
    };
    let mut blocks = crate::storage::pool::allocate_vec(4 * rhs.layout().len());
    OnHeap::contiguous(rhs, |rhs| {
        for row in rhs
            .chunks(rhs_sizes[rhs_sizes.rank() - 1])
            .map(as_real::<T, F>)
        {
            blocks.extend_from_slice(row);
            blocks.extend(
                row.as_chunks()
                    .0
                    .iter()
                    .flat_map(|&[x, y]| [y.wrapping_neg(), x]),
            );
        }
    });
    let layouts = [
        double_axis(lhs.sizes(), 1),
        double_axis(&double_axis(&rhs_sizes, 1), 2),
    ]
    .map(|sizes| Layout::dense(&sizes));
    let sizes = Sizes::new(&[2 * out.slots.len()]);
    // SAFETY: `T` is `Complex<F>`, which is laid out as `[F; 2]`.
    let slots = unsafe { core::slice::from_raw_parts_mut(out.slots.as_mut_ptr().cast(), sizes[0]) };
    OnHeap::contiguous(lhs, |lhs| {
        multiply_on_heap::<F>(
            Output {
                slots,
                sizes: &sizes,
            },
            Strided::new(as_real(lhs), &layouts[0]),
            Strided::new(&blocks, &layouts[1]),
            &FusionContext::default(),
        );
    });
    // SAFETY: the real matmul initialised both components of every element.
    unsafe { out.slots.assume_init_mut() }
}

type MultiplyRun<T> = unsafe fn(&mut [MaybeUninit<T>], Matrix<T>, Matrix<T>, [isize; 2]);

/// Fills `out` with consecutive products of `batch`, starting at index `first_matrix`.
///
/// # Safety
///
/// Each pair of offsets of `batch` must be valid for `a.offset` and `b.offset`.
unsafe fn multiply_small_batch<T: Number>(
    mut out: &mut [MaybeUninit<T>],
    a: Matrix<T>,
    b: Matrix<T>,
    batch: Plan<2>,
    mut first_matrix: usize,
) {
    let is_square = |order: usize| {
        [a.rows, a.columns, b.rows, b.columns] == [order; 4]
            && [a.strides, b.strides] == [[order as isize, 1]; 2]
    };
    let mut multiply_run: MultiplyRun<T> = match b.strides[1] {
        1 => multiply_contiguous_run::<T, DynamicSizes>,
        _ => multiply_strided_run::<T>,
    };
    // Only floats justify a specialisation for each small square size.
    if const { matches!(T::DTYPE, Some(DType::F32 | DType::F64)) } && is_square(a.rows) {
        match a.rows {
            2 => multiply_run = multiply_contiguous_run::<T, SquareSizes<2>>,
            3 => multiply_run = multiply_contiguous_run::<T, SquareSizes<3>>,
            4 => multiply_run = multiply_contiguous_run::<T, SquareSizes<4>>,
            _ => {}
        }
    }
    let len = a.rows * b.columns;
    let inner = batch.innermost();
    while !out.is_empty() {
        let matrix_count = (inner.size - first_matrix % inner.size).min(out.len() / len);
        assert!(matrix_count > 0 && first_matrix + matrix_count <= batch.len());
        let [a_offset, b_offset] = batch.offsets(first_matrix);
        let chunk;
        (chunk, out) = out.split_at_mut(matrix_count * len);
        // SAFETY: `batch` yields the offsets of the operands' matrices, and the assertion keeps the run inside it.
        unsafe { multiply_run(chunk, a.offset(a_offset), b.offset(b_offset), inner.strides) };
        first_matrix += matrix_count;
    }
}

/// Fills `out` with the products of matrices that start at `a` and `b` and are `strides` apart. The rows of `b` must
/// be contiguous. If `K` has sizes, the operands must be square and row-major.
///
/// # Safety
///
/// Each operand must have a matrix for each product that `out` holds.
#[inline(never)]
unsafe fn multiply_contiguous_run<T: Number, K: StaticSizes>(
    out: &mut [MaybeUninit<T>],
    a: Matrix<T>,
    b: Matrix<T>,
    strides: [isize; 2],
) {
    dispatch!(|simd, FMA| {
        let operands = match K::RESULT {
            Some(sizes) => [(sizes, [sizes[1] as isize, 1]); 2],
            None => [
                ([a.rows, a.columns], a.strides),
                ([b.rows, b.columns], [b.strides[0], 1]),
            ],
        };
        assert!(
            operands
                == [
                    ([a.rows, a.columns], a.strides),
                    ([b.rows, b.columns], b.strides)
                ]
        );
        // SAFETY: the layouts are unchanged, as was asserted. Restating them makes them constants.
        let (a, b) = unsafe {
            (
                a.with_layout(operands[0].0, operands[0].1),
                b.with_layout(operands[1].0, operands[1].1),
            )
        };
        // SAFETY: the caller guarantees that the matrices exist.
        unsafe {
            for_each_product(
                out,
                a,
                b,
                strides,
                #[inline(always)]
                |out, a, b| multiply_small::<_, T, K, FMA>(simd, out, a, b),
            )
        }
    })
}

/// Like `multiply_contiguous_run`, for operands with any strides.
///
/// # Safety
///
/// As for `multiply_contiguous_run`.
#[inline(never)]
unsafe fn multiply_strided_run<T: Number>(
    out: &mut [MaybeUninit<T>],
    a: Matrix<T>,
    b: Matrix<T>,
    strides: [isize; 2],
) {
    // SAFETY: the caller guarantees that the matrices exist.
    unsafe { for_each_product(out, a, b, strides, multiply_strided::<T, BASELINE_FMA>) }
}

/// # Safety
///
/// As for `multiply_contiguous_run`.
#[inline(always)]
unsafe fn for_each_product<T: Number>(
    mut out: &mut [MaybeUninit<T>],
    a: Matrix<T>,
    b: Matrix<T>,
    strides: [isize; 2],
    multiply: impl Fn(&mut [MaybeUninit<T>], Matrix<T>, Matrix<T>),
) {
    let [mut a_offset, mut b_offset] = [0, 0];
    while !out.is_empty() {
        let product;
        (product, out) = out.split_at_mut(a.rows * b.columns);
        // SAFETY: the caller guarantees that the matrices at these offsets exist.
        unsafe { multiply(product, a.offset(a_offset), b.offset(b_offset)) };
        (a_offset, b_offset) = (a_offset + strides[0], b_offset + strides[1]);
    }
}
