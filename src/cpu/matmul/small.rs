//! Matmul without packing: for small sizes, and for element types other than floats.
//!
//! The output is computed in register tiles. With constant sizes, the loops unroll completely.

use super::matrix::Matrix;
use crate::cpu::simd::vector::{load, store};
use crate::element::{DType, Number};
use core::mem::MaybeUninit;
use fearless_simd::{Simd, SimdBase, SimdFloat, f32x4, f32x8, f32x16, f64x2, f64x4, f64x8};
use num_traits::Zero;

/// Sizes of a product that are constants. Tiles that they rule out are never instantiated: the optimiser would
/// take seconds to remove them.
pub(crate) trait StaticSizes {
    /// The rows and columns of the result, or `None` if they are known only at run time.
    const RESULT: Option<[usize; 2]>;
}

pub(crate) struct DynamicSizes;

impl StaticSizes for DynamicSizes {
    const RESULT: Option<[usize; 2]> = None;
}

pub(crate) struct SquareSizes<const ORDER: usize>;

impl<const ORDER: usize> StaticSizes for SquareSizes<ORDER> {
    const RESULT: Option<[usize; 2]> = Some([ORDER; 2]);
}

/// Whether `K` allows a column count in `min..max`.
const fn allows_columns<K: StaticSizes>(min: usize, max: usize) -> bool {
    match K::RESULT {
        Some([_, columns]) => min <= columns && columns < max,
        None => min < max,
    }
}

/// Whether `K` allows a tile of `rows` rows, when the rows are taken four at a time.
const fn allows_tile_rows<K: StaticSizes>(rows: usize) -> bool {
    match K::RESULT {
        Some([total, _]) if rows == 4 => total >= 4,
        Some([total, _]) => total % 4 == rows,
        None => true,
    }
}

/// Initialises `out` with the row-major product of `a` and `b`, whose rows must be contiguous.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn multiply_small<S: Simd, T: Number, K: StaticSizes, const FMA: bool>(
    simd: S,
    out: &mut [MaybeUninit<T>],
    a: Matrix<T>,
    b: Matrix<T>,
) {
    check_sizes(out, a, b);
    assert!(b.strides[1] == 1 && K::RESULT.is_none_or(|sizes| sizes == [a.rows, b.columns]));
    let output = out.as_mut_ptr();
    macro_rules! use_widest_vector {
        ($($vector:ident)*) => {$({
            let len = $vector::<S>::LEN;
            // A vector is used for rows that fill it, and no wider one.
            if const {
                let len = $vector::<S>::LEN;
                let size = size_of::<$vector<S>>();
                let is_widest = size == size_of::<S::f32s>();
                size <= size_of::<S::f32s>() && allows_columns::<K>(len, if is_widest { usize::MAX } else { 2 * len })
            } && b.columns >= len {
                return multiply_vectorised::<S, $vector<S>, K, false>(simd, output.cast(), a.cast(), b.cast());
            }
        })*};
    }
    // SAFETY: the sizes and the stride were checked, and `T::DTYPE` shows that each cast is to `T` itself.
    unsafe {
        if const { matches!(T::DTYPE, Some(DType::F32)) } {
            use_widest_vector!(f32x16 f32x8 f32x4);
            if const { allows_columns::<K>(3, 4) } && b.columns == 3 {
                multiply_vectorised::<S, f32x4<S>, K, true>(simd, output.cast(), a.cast(), b.cast())
            } else if const { allows_columns::<K>(1, 3) } {
                multiply_scalar::<T, K, FMA, 2>(out, a, b)
            }
        } else if const { matches!(T::DTYPE, Some(DType::F64)) } {
            use_widest_vector!(f64x8 f64x4 f64x2);
            if const { allows_columns::<K>(1, 2) } {
                multiply_scalar::<T, K, FMA, 1>(out, a, b)
            }
        } else {
            multiply_scalar::<T, K, FMA, 16>(out, a, b)
        }
    }
}

/// Like `multiply_small`, for any strides.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn multiply_strided<T: Number, const FMA: bool>(
    out: &mut [MaybeUninit<T>],
    a: Matrix<T>,
    b: Matrix<T>,
) {
    check_sizes(out, a, b);
    // SAFETY: the sizes were checked.
    unsafe { multiply_scalar::<T, DynamicSizes, FMA, 16>(out, a, b) }
}

#[inline(always)]
fn check_sizes<T>(out: &[MaybeUninit<T>], a: Matrix<T>, b: Matrix<T>) {
    assert!(a.columns == b.rows && a.columns > 0 && out.len() == a.rows.saturating_mul(b.columns));
}

/// The last tile of a row overlaps the previous one.
///
/// # Safety
///
/// `a.columns` must equal `b.rows` and not be 0, and `out` must be writable for the product. The
/// rows of `b` must be contiguous, and shorter than a vector if and only if `PARTIAL`. The sizes must agree with `K`.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn multiply_vectorised<S: Simd, V: SimdFloat<S>, K: StaticSizes, const PARTIAL: bool>(
    simd: S,
    out: *mut V::Element,
    a: Matrix<V::Element>,
    b: Matrix<V::Element>,
) {
    // A vector that is wider than a row may overwrite part of the next row, which is stored later.
    let is_dense = b.strides[0] == b.columns as isize;
    macro_rules! compute_tiles {
        ($row:ident, $vectors:literal, $columns:expr, $($rows:literal)*) => {$(
            while const { allows_tile_rows::<K>($rows) } && a.rows - $row >= $rows {
                let row_panel = a.submatrix($row..$row + $rows, 0..a.columns);
                let columns = $columns;
                // SAFETY: the tile is inside the product.
                unsafe {
                    let sums = accumulate_tile::<S, V, $rows, $vectors>(simd, row_panel, b.as_ptr(), b.strides[0], #[inline(always)] |depth_index, row, vector_index| match PARTIAL && !(is_dense && depth_index * b.columns + V::LEN <= b.rows * b.columns) {
                        true => V::from_fn(simd, #[inline(always)] |lane| if lane < b.columns { *row.add(lane) } else { Default::default() }),
                        false => load(simd, row.add(columns[vector_index])),
                    });
                    for (tile_row, sums) in sums.into_iter().enumerate() {
                        let output_row = out.add(($row + tile_row) * b.columns);
                        for (column, sum) in columns.into_iter().zip(sums) {
                            match PARTIAL && ($row + tile_row) * b.columns + V::LEN > a.rows * b.columns {
                                true => (0..V::LEN - 1).filter(|&lane| lane < b.columns).for_each(|lane| output_row.add(lane).write(sum[lane])),
                                false => store(output_row.add(column), sum),
                            }
                        }
                    }
                }
                $row += $rows;
            }
        )*};
    }
    let mut column = 0;
    let last_column = b.columns.saturating_sub(V::LEN);
    while const { !PARTIAL && allows_columns::<K>(V::LEN + 1, usize::MAX) } && column < last_column
    {
        let mut row = 0;
        compute_tiles!(row, 2, [column, last_column.min(column + V::LEN)], 4 3 2 1);
        column += 2 * V::LEN;
    }
    if column < b.columns {
        let mut row = 0;
        compute_tiles!(row, 1, [last_column], 4 3 2 1);
    }
}

/// Multiplies `ROWS` rows of `a` by `VECTORS` vectors of columns. The right-hand rows start at
/// `rhs`, `rhs_row_stride` elements apart. `load_vector` takes the index of such a row, its
/// address, and the index of a vector.
///
/// # Safety
///
/// `a` must have at least `ROWS` rows.
#[inline(always)]
pub(crate) unsafe fn accumulate_tile<
    S: Simd,
    V: SimdFloat<S>,
    const ROWS: usize,
    const VECTORS: usize,
>(
    simd: S,
    a: Matrix<V::Element>,
    mut rhs: *const V::Element,
    rhs_row_stride: isize,
    load_vector: impl Fn(usize, *const V::Element, usize) -> V,
) -> [[V; VECTORS]; ROWS] {
    // -0 is the additive identity, so the compiler removes the first addition.
    let zero = -V::splat(simd, Default::default());
    let mut sums = [[zero; VECTORS]; ROWS];
    let mut lhs = a.as_ptr();
    macro_rules! accumulate {
        ($depth_index:expr) => {{
            // Iterators would give the compiler ten times as much code to remove.
            let mut factors = [zero; VECTORS];
            let mut row = 0;
            let mut vector_index = 0;
            while vector_index < VECTORS {
                factors[vector_index] = load_vector($depth_index, rhs, vector_index);
                vector_index += 1;
            }
            while row < ROWS {
                // SAFETY: `row < ROWS`, and `lhs` points to a column of `a`.
                let scale = V::splat(simd, unsafe { *lhs.offset(row as isize * a.strides[0]) });
                let mut vector_index = 0;
                while vector_index < VECTORS {
                    sums[row][vector_index] =
                        factors[vector_index].mul_add(scale, sums[row][vector_index]);
                    vector_index += 1;
                }
                row += 1;
            }
            (lhs, rhs) = (
                lhs.wrapping_offset(a.strides[1]),
                rhs.wrapping_offset(rhs_row_stride),
            );
        }};
    }
    for depth_index in (0..a.columns / 4).map(|group| 4 * group) {
        accumulate!(depth_index);
        accumulate!(depth_index + 1);
        accumulate!(depth_index + 2);
        accumulate!(depth_index + 3);
    }
    for depth_index in a.columns / 4 * 4..a.columns {
        accumulate!(depth_index);
    }
    sums
}

/// Supports any element type and any strides. A tile has at most `MAX_WIDTH` columns.
///
/// # Safety
///
/// `a.columns` must equal `b.rows`, and not be 0.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn multiply_scalar<T: Number, K: StaticSizes, const FMA: bool, const MAX_WIDTH: usize>(
    out: &mut [MaybeUninit<T>],
    a: Matrix<T>,
    b: Matrix<T>,
) {
    let mut column = 0;
    macro_rules! compute_tiles {
        ($($width:literal)*) => {$(
            while const { $width <= MAX_WIDTH && allows_columns::<K>($width, usize::MAX) } && b.columns - column >= $width {
                for row in (0..a.rows / 2).map(|pair| 2 * pair) {
                    // SAFETY: both rows and all `$width` columns are inside the product.
                    unsafe { compute_scalar_tile::<T, FMA, 2, $width>(out, a, b, row, column) };
                }
                if a.rows % 2 == 1 {
                    // SAFETY: the last row and all `$width` columns are inside the product.
                    unsafe { compute_scalar_tile::<T, FMA, 1, $width>(out, a, b, a.rows - 1, column) };
                }
                column += $width;
            }
        )*};
    }
    compute_tiles!(16 8 4 2 1);
}

/// Computes the tile of `ROWS` by `COLUMNS` elements at `row` and `column` in registers.
///
/// # Safety
///
/// The tile must be inside the product. `a.columns` must equal `b.rows`, and not be 0.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn compute_scalar_tile<
    T: Number,
    const FMA: bool,
    const ROWS: usize,
    const COLUMNS: usize,
>(
    out: &mut [MaybeUninit<T>],
    a: Matrix<T>,
    b: Matrix<T>,
    row: usize,
    column: usize,
) {
    // SAFETY: `i` and `j` are inside the tile, and `k < a.columns`.
    let load_factors = |i, k, j| unsafe {
        (
            (*a.address(row + i, k)).widen(),
            (*b.address(k, column + j)).widen(),
        )
    };
    let mut sums = [[T::Wide::zero(); COLUMNS]; ROWS];
    for (i, sums) in sums.iter_mut().enumerate() {
        for (j, sum) in sums.iter_mut().enumerate() {
            let (lhs, rhs) = load_factors(i, 0, j);
            *sum = lhs.wrapping_mul(rhs);
        }
    }
    for k in 1..a.columns {
        for (i, sums) in sums.iter_mut().enumerate() {
            for (j, sum) in sums.iter_mut().enumerate() {
                let (lhs, rhs) = load_factors(i, k, j);
                *sum = sum.add_product::<FMA>(lhs, rhs);
            }
        }
    }
    for (i, sums) in sums.iter().enumerate() {
        for (out, &sum) in out[(row + i) * b.columns + column..][..COLUMNS]
            .iter_mut()
            .zip(sums)
        {
            out.write(T::narrow(sum));
        }
    }
}
