//! The right-hand operand of a GEMM, and its packing into panels.

use super::microkernel::{Panels, panel_width};
use crate::cpu::copy::block::{Bytes, copy_block};
use crate::cpu::copy::grid::Grid;
use crate::cpu::matmul::gemv::STREAM_COUNT;
use crate::cpu::matmul::matrix::Matrix;
use crate::cpu::simd::dispatch;
use crate::cpu::simd::vector::{Vector, lanes, load, store};
use crate::storage::Scratch;
use fearless_simd::{Simd, SimdFloatElement};
use std::ops::Range;

#[derive(Clone, Copy)]
pub(crate) enum Rhs<'a, F> {
    Matrix(Matrix<'a, F>),
    Im2col(Im2col<'a, F>),
    Packed(&'a PackedMatrix<F>),
}

/// A whole matrix as consecutive panels.
pub(crate) struct PackedMatrix<F> {
    elements: Scratch<F>,
    sizes: [usize; 2],
    /// The panel width, which depends on the instruction set.
    width: usize,
}

impl<F: SimdFloatElement> PackedMatrix<F> {
    /// An upper bound of the packed size of `b`, for every instruction set.
    pub(super) fn count_bytes(b: Matrix<F>) -> usize {
        (b.rows + 1).saturating_mul(
            b.columns
                .saturating_mul(size_of::<F>())
                .next_multiple_of(super::COLUMN_UNIT_BYTES),
        )
    }

    pub(super) fn new(b: Matrix<F>) -> Self {
        dispatch!(|simd, FMA| Self::pack_with_simd(simd, b))
    }

    #[inline(always)]
    fn pack_with_simd<S: Simd>(simd: S, b: Matrix<F>) -> Self {
        let width = panel_width::<S, F>();
        let mut elements =
            Scratch::<F>::exact((b.rows + 1).saturating_mul(b.columns.next_multiple_of(width)));
        // SAFETY: `elements` holds `b.rows + 1` rows of whole panels.
        unsafe { pack_matrix(simd, elements.as_mut_ptr().cast(), b) };
        Self {
            elements,
            sizes: [b.rows, b.columns],
            width,
        }
    }

    /// The panels that start at `row` and `column`. `next` is the row and column to prefetch.
    #[inline(always)]
    pub(super) fn get_panels(
        &self,
        [row, column]: [usize; 2],
        next: [usize; 2],
        width: usize,
    ) -> Panels<F> {
        assert!(
            width == self.width,
            "the SIMD level changed during a matmul"
        );
        let get_offset = |[row, column]: [usize; 2]| column * self.sizes[0] + row * width;
        let first = self
            .elements
            .as_ptr()
            .wrapping_add(get_offset([row, column]))
            .cast();
        Panels {
            first,
            row_stride: width as isize,
            panel_stride: width * self.sizes[0],
            prefetch_distance: get_offset(next) - get_offset([row, column]),
        }
    }
}

/// The im2col matrix of a convolution, which is materialised one block at a time. It has a row for
/// each filter tap, and a column for each output position.
#[derive(Clone, Copy)]
pub(crate) struct Im2col<'a, F> {
    image: &'a [F],
    /// The offset in `image` of each tap's element for the first output position.
    tap_offsets: &'a [usize],
    output_size: [usize; 2],
    /// The offset in `image` between output rows. Between output columns it is 1.
    row_pitch: usize,
}

impl<'a, F> Im2col<'a, F> {
    /// The number of elements that must follow the image, so that whole panels can be read.
    pub(crate) const TAIL_PADDING: usize = 64;

    pub(crate) fn new(
        image: &'a [F],
        tap_offsets: &'a [usize],
        output_size: [usize; 2],
        row_pitch: usize,
    ) -> Self {
        let span = (output_size[0] - 1) * row_pitch + output_size[1] + Self::TAIL_PADDING;
        assert!(
            tap_offsets
                .iter()
                .all(|tap_offset| tap_offset + span <= image.len())
        );
        Self {
            image,
            tap_offsets,
            output_size,
            row_pitch,
        }
    }
}

impl<F: SimdFloatElement> Rhs<'_, F> {
    /// Returns whole panels for `rows` and `columns`, packed into `buffer` unless `self` is already
    /// packed. The padding of the last panel is initialised.
    ///
    /// # Safety
    ///
    /// `rows` and `columns` must be inside the matrix. `buffer` must be writable for their panels,
    /// and for one more panel row.
    #[inline(always)]
    pub(super) unsafe fn pack<S: Simd>(
        self,
        simd: S,
        buffer: *mut F,
        rows: Range<usize>,
        columns: Range<usize>,
    ) -> Panels<F> {
        let width = panel_width::<S, F>();
        let len = rows.len();
        // SAFETY: `rows` and `columns` are inside the matrix, and `buffer` holds their panels.
        unsafe {
            match self {
                Self::Packed(packed) => {
                    let next = if rows.end < packed.sizes[0] {
                        [rows.end, columns.start]
                    } else {
                        [0, columns.end.next_multiple_of(width)]
                    };
                    return packed.get_panels([rows.start, columns.start], next, width);
                }
                Self::Matrix(matrix) => pack_matrix(simd, buffer, matrix.submatrix(rows, columns)),
                Self::Im2col(im2col) => {
                    pack_im2col(simd, buffer, im2col, &im2col.tap_offsets[rows], columns)
                }
            }
        }
        Panels {
            first: buffer,
            row_stride: width as isize,
            panel_stride: width * len,
            prefetch_distance: 0,
        }
    }
}

impl<F> Rhs<'_, F> {
    pub(super) fn sizes(&self) -> [usize; 2] {
        match self {
            Self::Matrix(matrix) => [matrix.rows, matrix.columns],
            Self::Packed(packed) => packed.sizes,
            Self::Im2col(im2col) => [
                im2col.tap_offsets.len(),
                im2col.output_size[0] * im2col.output_size[1],
            ],
        }
    }
}

/// # Safety
///
/// `source` must be readable and `destination` writable for `len` elements, rounded up to whole
/// vectors.
#[inline(always)]
unsafe fn copy_row<S: Simd, F: SimdFloatElement>(
    simd: S,
    destination: *mut F,
    source: *const F,
    len: usize,
) {
    for offset in (0..len).step_by(lanes::<S, F>()) {
        // SAFETY: `offset` is a multiple of the vector length below `len`.
        unsafe {
            store::<S, Vector<S, F>>(destination.add(offset), load(simd, source.add(offset)))
        };
    }
}

/// # Safety
///
/// `buffer` must be writable for `b.rows` rows of `b.columns` columns, rounded up to whole panels.
#[inline(always)]
unsafe fn pack_matrix<S: Simd, F: SimdFloatElement>(simd: S, buffer: *mut F, b: Matrix<F>) {
    let width = panel_width::<S, F>();
    let size = size_of::<F>();
    let vectorised_columns = if b.strides[1] == 1 {
        b.columns / width * width
    } else {
        0
    };
    // SAFETY: only elements of `b` are read. The panel that starts at `column` has the offset
    // `column * b.rows` in `buffer`, which holds all panels.
    unsafe {
        for first_row in (0..b.rows).step_by(STREAM_COUNT) {
            for column in (0..vectorised_columns).step_by(width) {
                for row in first_row..b.rows.min(first_row + STREAM_COUNT) {
                    copy_row(
                        simd,
                        buffer.add(column * b.rows + row * width),
                        b.address(row, column),
                        width,
                    );
                }
            }
        }
        for column in (vectorised_columns..b.columns).step_by(width) {
            let panel = buffer.add(column * b.rows);
            let columns = width.min(b.columns - column);
            if columns < width {
                panel.write_bytes(0, b.rows * width);
            }
            let destination = Grid::new(panel, [width as isize, 1]);
            let source = Grid::new(b.address(0, column), b.strides);
            copy_block(
                destination,
                source,
                [b.rows, columns],
                Bytes {
                    size,
                    is_plain_data: true,
                },
            );
        }
    }
}

/// A panel row consists of contiguous runs, one for each output row that it covers. Each run is
/// copied at full width, and the next run overwrites the excess.
///
/// # Safety
///
/// As for `Rhs::pack`, and `tap_offsets` must be a subslice of `im2col.tap_offsets`.
#[inline(always)]
unsafe fn pack_im2col<S: Simd, F: SimdFloatElement>(
    simd: S,
    buffer: *mut F,
    im2col: Im2col<F>,
    tap_offsets: &[usize],
    columns: Range<usize>,
) {
    let width = panel_width::<S, F>();
    let output_width = im2col.output_size[1];
    let mut panel = buffer;
    let mut runs = [(0, 0); Im2col::<()>::TAIL_PADDING];
    for first_column in columns.clone().step_by(width) {
        let mut position = first_column;
        let mut run_count = 0;
        while position < columns.end.min(first_column + width) {
            let output_row = position / output_width;
            let output_column = position % output_width;
            runs[run_count] = (
                position - first_column,
                output_row * im2col.row_pitch + output_column,
            );
            (position, run_count) = (position + output_width - output_column, run_count + 1);
        }
        macro_rules! copy {
            ($runs:expr, $len:expr) => {
                for &tap_offset in tap_offsets {
                    for (lane, run_offset) in $runs {
                        // SAFETY: `Im2col::new` checked the source range, and `buffer` has one
                        // extra panel row.
                        unsafe {
                            copy_row(
                                simd,
                                panel.add(lane),
                                im2col.image.as_ptr().add(tap_offset + run_offset),
                                $len,
                            )
                        };
                    }
                    panel = panel.wrapping_add(width);
                }
            };
        }
        match runs[..run_count] {
            // One vector per run initialises the whole panel row only if the panel is full.
            _ if output_width <= lanes::<S, F>() && first_column + width <= columns.end => {
                copy!(runs[..run_count].iter().copied(), lanes::<S, F>())
            }
            [only] => copy!([only], width),
            [first, second] => copy!([first, second], width),
            _ => copy!(runs[..run_count].iter().copied(), width),
        }
    }
}
