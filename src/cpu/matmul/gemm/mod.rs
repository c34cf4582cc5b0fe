//! GEMM: blocked multiplication of large `f32` or `f64` matrices.
//!
//! A block of the right-hand operand is packed so that it streams from the L2 cache. The left-hand
//! operand is read in place, `MR` rows at a time. The blocking of the depth (the K axis) depends
//! only on the operands, so the thread count does not change the result.

mod microkernel;
mod pack;
mod transposed;

use crate::cpu::kernel::Epilogue;
use crate::cpu::matmul::gemv::STREAM_COUNT;
use crate::cpu::matmul::matrix::Matrix;
use crate::cpu::simd::dispatch;
use crate::cpu::simd::vector::lanes;
use crate::element::Number;
use crate::parallel::partition::{self, SharedPtr};
use crate::storage::tile::Tile;
use crate::storage::{PackedWeightCache, Scratch, Strided};
use fearless_simd::{Simd, SimdFloatElement};
use microkernel::{MR, OutputBlock, Panels, panel_width};
use pack::PackedMatrix;
pub(crate) use pack::{Im2col, Rhs};
use std::any::TypeId;
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Range;

/// How many multiply-adds take as long as one element of an addition.
pub(crate) const MULTIPLY_ADDS_PER_WORK: usize = 4;

/// Half of a small L2 cache.
const BLOCK_BYTES: usize = 256 << 10;
type PackBuffer = Tile<{ BLOCK_BYTES + COLUMN_UNIT_BYTES }>;

/// `KC`: the maximum depth that is accumulated in registers, in bytes of a left-hand row.
const MAX_DEPTH_BYTES: usize = 2048;

/// A right-hand operand up to this size stays in the cache without packing.
const MAX_UNPACKED_BYTES: usize = 32 << 10;

/// The maximum number of output elements for which the depth is split among threads.
const MAX_SPLIT_K_LEN: usize = 8192;

/// Columns are partitioned in multiples of this many bytes, which every panel width divides.
const COLUMN_UNIT_BYTES: usize = 256;

thread_local! {
    static PACK_BUFFER: Cell<Option<Box<MaybeUninit<PackBuffer>>>> = const { Cell::new(None) };
}

pub(crate) fn supports<T: Number>() -> bool {
    [TypeId::of::<f32>(), TypeId::of::<f64>()].contains(&TypeId::of::<T>())
}

/// The length of the equal blocks, of at most `MAX_DEPTH_BYTES`, into which `depth` is divided.
fn choose_depth_step<F>(depth: usize) -> usize {
    depth.div_ceil(depth.div_ceil(MAX_DEPTH_BYTES / size_of::<F>()))
}

/// The optional epilogue and packed-weight cache of one GEMM call.
#[derive(Clone, Copy, Default)]
pub(crate) struct GemmOptions<'a> {
    pub epilogue: Option<Epilogue<'a>>,
    /// The cache that may hold the packed right-hand operand, and the view that is its key.
    pub packed_cache: Option<(&'a PackedWeightCache, Strided<'a, ()>)>,
}

/// Initialises `out` with the row-major product of `a` and `b`. `work` sets the thread count.
pub(crate) fn multiply<'o, T: Number>(
    out: &'o mut [MaybeUninit<T>],
    a: Matrix<T>,
    b: Rhs<T>,
    work: usize,
    options: GemmOptions,
) -> &'o mut [T] {
    // Not generic, so that they are compiled once, in this crate.
    fn run_f32(gemm: &Gemm<f32>, work: usize) {
        gemm.run_split_k(work);
    }
    fn run_f64(gemm: &Gemm<f64>, work: usize) {
        gemm.run_split_k(work.saturating_mul(2));
    }

    let [depth, columns] = b.sizes();
    assert!(supports::<T>() && a.columns == depth && depth > 0);
    assert!(!out.is_empty() && out.len() == a.rows.saturating_mul(columns));
    // SAFETY: the assertions checked the sizes, and `out` stays borrowed while `gemm` is used.
    let gemm = unsafe { Gemm::new(out.as_mut_ptr().cast(), a, b, options) };
    // SAFETY: `supports` checked that `T` is the float of that size, and `run_split_k` initialises
    // every element of `out`.
    unsafe {
        match size_of::<T>() {
            4 => run_f32(&*(&raw const gemm).cast(), work),
            _ => run_f64(&*(&raw const gemm).cast(), work),
        }
        out.assume_init_mut()
    }
}

/// One GEMM call. Its methods rely on the contract of `Gemm::new`.
#[repr(C)]
struct Gemm<'a, F> {
    out: SharedPtr<F>,
    a: Matrix<'a, F>,
    b: Rhs<'a, F>,
    options: GemmOptions<'a>,
}

impl<'a, F> Gemm<'a, F> {
    /// # Safety
    ///
    /// `a.columns` must be the row count of `b`, and no size may be 0. While the result is in use,
    /// `out` must be writable for the whole row-major product, and not be accessed otherwise.
    #[inline(always)]
    unsafe fn new(out: *mut F, a: Matrix<'a, F>, b: Rhs<'a, F>, options: GemmOptions<'a>) -> Self {
        Self {
            out: SharedPtr(out),
            a,
            b,
            options,
        }
    }
}

/// Divides `0..len` into `part_count` nearly equal parts at multiples of `unit`, and returns the
/// union of `parts`.
fn split_range(len: usize, unit: usize, part_count: usize, parts: Range<usize>) -> Range<usize> {
    let get_boundary =
        |index: usize| len.min((len.div_ceil(unit) * index).div_ceil(part_count) * unit);
    get_boundary(parts.start)..get_boundary(parts.end)
}

impl<F: Number<Wide = F> + SimdFloatElement> Gemm<'_, F> {
    /// The right-hand operand, if reading it in place is faster than packing it.
    fn get_unpacked_rhs(&self) -> Option<Matrix<'_, F>> {
        match self.b {
            Rhs::Matrix(b) if b.strides[1] == 1 && (self.fits_unpacked(b) || self.a.rows <= MR) => {
                Some(b)
            }
            _ => None,
        }
    }

    fn fits_unpacked(&self, b: Matrix<F>) -> bool {
        b.rows * b.strides[0].unsigned_abs() * size_of::<F>() <= MAX_UNPACKED_BYTES
    }

    /// Split-K: computes a small output with a long depth as a sum of partial products, one for
    /// each segment of the depth. The segments do not depend on the thread count.
    fn run_split_k(&self, work: usize) {
        let [depth, columns] = self.b.sizes();
        let rows = self.a.rows;
        if let Rhs::Matrix(b) = self.b
            && rows == 1
            && b.strides[1] == 1
            && !self.fits_unpacked(b)
            && columns * size_of::<F>() <= MAX_UNPACKED_BYTES
        {
            // SAFETY: `self.out` is writable for one row of `columns` elements.
            let out = unsafe { std::slice::from_raw_parts_mut(self.out.get().cast(), columns) };
            crate::cpu::matmul::gemv::sum_weighted_rows(out, self.a, b, work);
            return self.run_epilogue();
        }
        let len = rows * columns;
        let min_segment_len = if rows <= MR { 128 } else { 2048 };
        let segment_count = (depth / min_segment_len)
            .min(depth.saturating_mul(rows + columns) >> 17)
            .min(16);
        let (Rhs::Matrix(b), 2.., ..=MAX_SPLIT_K_LEN) = (self.b, segment_count, len) else {
            return self.run_with_cache(work);
        };
        let segment_count = 1 << segment_count.ilog2();
        let mut partials = Scratch::<F>::new(segment_count * len);
        partition::split_slice(&mut partials, len, work, |first_segment, partials| {
            for (segment, partial) in (first_segment..).zip(partials.chunks_mut(len)) {
                let depth_range =
                    split_range(depth, STREAM_COUNT, segment_count, segment..segment + 1);
                let a = self.a.submatrix(0..rows, depth_range.clone());
                let b = Rhs::Matrix(b.submatrix(depth_range, 0..columns));
                // SAFETY: `a` and `b` have the same non-empty depth range, and `partial` has `len`
                // elements.
                unsafe { Gemm::new(partial.as_mut_ptr().cast(), a, b, GemmOptions::default()) }
                    .run(0);
            }
        });
        // SAFETY: each segment initialised its `len` elements of `partials`, and `self.out` is
        // writable for `len` elements.
        unsafe {
            let (sums, others) = partials.assume_init_mut().split_at_mut(len);
            for other in others.chunks(len) {
                sums.iter_mut()
                    .zip(other)
                    .for_each(|(sum, &term)| *sum += term);
            }
            self.out.get().copy_from_nonoverlapping(sums.as_ptr(), len);
        }
        self.run_epilogue();
    }

    fn run_epilogue(&self) {
        if let Some(epilogue) = self.options.epilogue {
            // SAFETY: the product is complete, and no task is running.
            unsafe { epilogue.run(self.out.get().cast(), 0..self.a.rows, 0..self.b.sizes()[1]) };
        }
    }

    fn run_with_cache(&self, work: usize) {
        if let (Rhs::Matrix(b), Some((packed_cache, operand)), None) =
            (self.b, self.options.packed_cache, self.get_unpacked_rhs())
            && let Some(packed) = packed_cache.get(
                operand,
                crate::cpu::simd_level() as u8,
                size_of::<F>(),
                PackedMatrix::count_bytes(b),
                || PackedMatrix::new(b),
            )
        {
            // SAFETY: `packed` has the sizes of `self.b`, and `self` is not used during the call.
            let gemm =
                unsafe { Gemm::new(self.out.get(), self.a, Rhs::Packed(&packed), self.options) };
            return gemm.run(work);
        }
        match self.b {
            // SAFETY: `b` is the right-hand operand.
            Rhs::Matrix(b) if self.should_transpose(b) => unsafe { self.run_transposed(b, work) },
            _ => self.run(work),
        }
    }

    fn run(&self, work: usize) {
        let [depth, columns] = self.b.sizes();
        let rows = self.a.rows;
        let element_size = size_of::<F>();
        let thread_count = partition::choose_thread_count(work);
        let unit = COLUMN_UNIT_BYTES / element_size;
        let is_packed = matches!(self.b, Rhs::Packed(_));
        let (depth_step, max_block_columns) = match self.get_unpacked_rhs() {
            // With few rows, packing would take longer than the GEMM, which reads `b` only once.
            Some(b) if !self.fits_unpacked(b) => {
                (STREAM_COUNT, (16 << 10) / element_size / rows / unit * unit)
            }
            _ => {
                let depth_step = choose_depth_step::<F>(depth);
                // The first block of cached panels is not prefetched. With few rows that latency
                // matters, so the block is halved.
                const { assert!(BLOCK_BYTES / 2 / MAX_DEPTH_BYTES * 4 >= COLUMN_UNIT_BYTES) }
                let block_shift = u32::from(is_packed && rows <= 4 * MR);
                (
                    depth_step,
                    (BLOCK_BYTES >> block_shift) / element_size / depth_step / unit * unit,
                )
            }
        };
        // Splitting by rows keeps `a` in the cache of the core that produced it, but every thread
        // must then pack all columns.
        let splits_rows = thread_count > 1
            && rows >= 128 * thread_count
            && (is_packed || depth * columns * element_size <= 2 * BLOCK_BYTES);
        // Every thread that works on a column block packs it, so prefer one thread per block.
        let unit_count = columns.div_ceil(unit);
        let mut column_block_count = columns.div_ceil(max_block_columns);
        if thread_count > 1
            && !splits_rows
            && (columns >= rows || self.get_unpacked_rhs().is_none())
        {
            column_block_count = column_block_count
                .next_multiple_of(thread_count)
                .min(unit_count);
        }
        // With few column blocks, the rows are split too, for load balance.
        let row_block_count = if thread_count == 1 || column_block_count >= 16 * thread_count {
            1
        } else {
            rows.div_ceil(4 * MR)
        };
        let tasks_per_block = if rows <= 256 && column_block_count.is_multiple_of(thread_count) {
            1
        } else {
            row_block_count
        };
        let run_block = |rows, block_index: usize, buffer: &mut MaybeUninit<PackBuffer>| {
            let columns = split_range(
                columns,
                unit,
                column_block_count,
                block_index..block_index + 1,
            );
            // SAFETY: the tasks are disjoint blocks of the output, and `depth_step` rows of
            // `max_block_columns` columns fit in `buffer`.
            dispatch!(|simd, FMA| unsafe {
                self.multiply_block(simd, rows, columns, depth_step, buffer.as_mut_ptr().cast())
            });
        };
        let row_partition_count = if is_packed {
            (rows / (32 * MR)).max(thread_count)
        } else {
            thread_count
        };
        partition::split(
            if splits_rows {
                row_partition_count
            } else {
                column_block_count * tasks_per_block
            },
            work,
            &|range| {
                let mut buffer = PACK_BUFFER
                    .try_with(Cell::take)
                    .unwrap_or(None)
                    .unwrap_or_else(Box::new_uninit);
                if splits_rows {
                    (0..column_block_count).for_each(|block_index| {
                        run_block(
                            split_range(rows, MR, row_partition_count, range.clone()),
                            block_index,
                            &mut buffer,
                        )
                    });
                } else {
                    for block_index in
                        range.start / tasks_per_block..range.end.div_ceil(tasks_per_block)
                    {
                        let row_blocks = range.start.saturating_sub(block_index * tasks_per_block)
                            ..tasks_per_block.min(range.end - block_index * tasks_per_block);
                        run_block(
                            split_range(rows, MR, tasks_per_block, row_blocks),
                            block_index,
                            &mut buffer,
                        );
                    }
                }
                _ = PACK_BUFFER.try_with(|cell| cell.set(Some(buffer)));
            },
        );
    }

    /// # Safety
    ///
    /// No other thread may access `rows` and `columns` of the output. `buffer` must be writable for
    /// `depth_step` rows of the packed columns, rounded up to whole panels, and for one more panel
    /// row.
    #[inline(always)]
    unsafe fn multiply_block<S: Simd>(
        &self,
        simd: S,
        rows: Range<usize>,
        columns: Range<usize>,
        depth_step: usize,
        buffer: *mut F,
    ) {
        let [depth, row_stride] = self.b.sizes();
        let width = panel_width::<S, F>();
        let unpacked = self.get_unpacked_rhs();
        // A vector load would read past the last columns, so those are always packed.
        let first_packed_column = unpacked.map_or(columns.start, |_| {
            columns.end - columns.len() % lanes::<S, F>()
        });
        for depth_start in (0..depth).step_by(depth_step) {
            let depth_range = depth_start..depth.min(depth_start + depth_step);
            // SAFETY: the ranges are inside `self.b`, and `buffer` is writable for their panels.
            let packed = (first_packed_column < columns.end).then(
                #[inline(always)]
                || unsafe {
                    self.b.pack(
                        simd,
                        buffer,
                        depth_range.clone(),
                        first_packed_column..columns.end,
                    )
                },
            );
            // The epilogue runs on a few row panels at a time, while they are in the L1 cache.
            let epilogue = self.options.epilogue.filter(|_| depth_range.end == depth);
            let group_count = epilogue.map_or(1, |_| (rows.len() / (2 * MR)).max(1));
            for group in 0..group_count {
                let group_rows = split_range(rows.len(), MR, group_count, group..group + 1);
                let rows = rows.start + group_rows.start..rows.start + group_rows.end;
                let a = self.a.submatrix(rows.clone(), depth_range.clone());
                let get_output = |columns: Range<usize>| OutputBlock {
                    first: self
                        .out
                        .get()
                        .wrapping_add(rows.start * row_stride + columns.start),
                    row_stride,
                    columns: columns.len(),
                    accumulates: depth_start > 0,
                };
                // SAFETY: this thread owns these output rows and columns, which the first depth
                // block initialises. The panels cover `depth_range` of the same columns.
                unsafe {
                    if let Some(b) = unpacked {
                        let panels = Panels {
                            first: b.address(depth_start, columns.start),
                            row_stride: b.strides[0],
                            panel_stride: width,
                            prefetch_distance: 0,
                        };
                        microkernel::run_macrokernel(
                            simd,
                            get_output(columns.start..first_packed_column),
                            a,
                            panels,
                        );
                    }
                    if let Some(panels) = packed {
                        let prefetch_distance = if group == 0 {
                            panels.prefetch_distance
                        } else {
                            0
                        };
                        microkernel::run_macrokernel(
                            simd,
                            get_output(first_packed_column..columns.end),
                            a,
                            Panels {
                                prefetch_distance,
                                ..panels
                            },
                        );
                    }
                }
                if let Some(epilogue) = epilogue {
                    // SAFETY: this task owns the tile, and has added its last depth block.
                    unsafe { epilogue.run(self.out.get().cast(), rows, columns.clone()) };
                }
            }
        }
    }
}

/// Calls `body` with `options` adjusted for one GEMM of a batch, whose output starts `row_offset`
/// rows of `row_bytes` bytes into the batch's output.
///
/// # Safety
///
/// `body` may pass its argument only to a GEMM whose output starts at that offset, because the
/// epilogue writes through the address that is computed from it.
#[inline(always)]
pub(crate) unsafe fn with_row_offset<R>(
    options: GemmOptions,
    row_offset: usize,
    row_bytes: usize,
    body: impl FnOnce(GemmOptions) -> R,
) -> R {
    let shifted_epilogue = options.epilogue.map(|epilogue| {
        move |output: *mut u8, rows: Range<usize>, columns| {
            // SAFETY: the caller guarantees that `output` is `row_offset` rows into the whole result.
            unsafe {
                epilogue.run(
                    output.wrapping_sub(row_offset * row_bytes),
                    row_offset + rows.start..row_offset + rows.end,
                    columns,
                )
            }
        }
    });
    body(GemmOptions {
        epilogue: shifted_epilogue.as_ref().map(Epilogue::new),
        packed_cache: options.packed_cache,
    })
}

/// The number of columns of the right-hand operand of `multiply_panel`.
pub(crate) const PANEL_COLUMNS: usize = 64;

/// Writes the first `columns` of each row of `a * b` to `out`. Both `out` and `b` have
/// `PANEL_COLUMNS` columns. The memory after `b` is prefetched.
#[inline(always)]
pub(crate) fn multiply_panel<S: Simd, F: SimdFloatElement>(
    simd: S,
    out: &mut [F],
    a: Matrix<F>,
    b: &[F],
    columns: usize,
) {
    assert!(
        columns <= PANEL_COLUMNS
            && out.len() >= a.rows * PANEL_COLUMNS
            && b.len() == a.columns * PANEL_COLUMNS
    );
    let output = OutputBlock {
        first: out.as_mut_ptr(),
        row_stride: PANEL_COLUMNS,
        columns: columns.next_multiple_of(lanes::<S, F>()),
        accumulates: false,
    };
    // SAFETY: the assertion checked the lengths of `out` and `b`, and `PANEL_COLUMNS` is a whole
    // number of vectors.
    unsafe {
        microkernel::run_macrokernel(
            simd,
            output,
            a,
            Panels {
                first: b.as_ptr(),
                row_stride: PANEL_COLUMNS as isize,
                panel_stride: panel_width::<S, F>(),
                prefetch_distance: b.len(),
            },
        )
    }
}
