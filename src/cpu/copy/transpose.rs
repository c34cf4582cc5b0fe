//! Transposes a 2-D block through SIMD registers.

use super::grid::Grid;
use crate::cpu::simd::dispatch;
use fearless_simd::{Simd, SimdBase, u32x4, u64x2};

/// Returns `false`, without copying, if the block is too small for any of the SIMD paths.
///
/// # Safety
///
/// As for `copy_block`. Elements must be 4 or 8 bytes without padding, and contiguous along the rows of
/// `target` and along the columns of `source`.
pub(crate) unsafe fn transpose(
    target: Grid,
    source: Grid,
    [rows, columns]: [usize; 2],
    size: usize,
) -> bool {
    let tile_len = 16 / size;
    // SAFETY: both grids hold `[rows, columns]` elements, and each branch checks the sizes and strides
    // that its function requires.
    unsafe {
        if rows.min(columns) < tile_len {
            let is_target_dense = target.row == 4 * columns as isize;
            let is_source_dense = source.column == 4 * rows as isize;
            match (rows, columns) {
                (8.., 2) if is_target_dense => interleave_columns::<2, true>(target, source, rows),
                (8.., 3) if is_target_dense => interleave_columns::<3, true>(target, source, rows),
                (2, 8..) if is_source_dense => interleave_columns::<2, false>(
                    source.transposed(),
                    target.transposed(),
                    columns,
                ),
                (3, 8..) if is_source_dense => interleave_columns::<3, false>(
                    source.transposed(),
                    target.transposed(),
                    columns,
                ),
                _ => return false,
            }
            return true;
        }
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = crate::cpu::simd::level()
            .as_avx2()
            .filter(|_| columns >= 2 * tile_len)
        {
            avx2.vectorize(
                #[inline(always)]
                move || match size {
                    4 => for_each_tile::<4, 4, 8>(
                        target,
                        source,
                        [rows, columns],
                        #[inline(always)]
                        |target, source| avx2::transpose_4x8_u32(target, source),
                    ),
                    _ => for_each_tile::<8, 2, 4>(
                        target,
                        source,
                        [rows, columns],
                        #[inline(always)]
                        |target, source| avx2::transpose_2x4_u64(target, source),
                    ),
                },
            );
            return true;
        }
        dispatch!(|simd, FMA| match size {
            4 => for_each_tile::<4, 4, 4>(
                target,
                source,
                [rows, columns],
                #[inline(always)]
                |target, source| transpose_4x4_u32(simd, target, source)
            ),
            _ => for_each_tile::<8, 2, 2>(
                target,
                source,
                [rows, columns],
                #[inline(always)]
                |target, source| transpose_2x2_u64(simd, target, source)
            ),
        });
    }
    true
}

/// Calls `copy` on tiles that cover a block of at least one tile, in the memory order of `source`. The
/// last tiles overlap the previous ones.
#[inline(always)]
fn for_each_tile<const SIZE: isize, const ROWS: usize, const COLUMNS: usize>(
    target: Grid,
    source: Grid,
    [rows, columns]: [usize; 2],
    copy: impl Fn(Grid, Grid),
) {
    let target = Grid {
        column: SIZE,
        ..target
    };
    let source = Grid {
        row: SIZE,
        ..source
    };
    for column in
        (0..columns.div_ceil(COLUMNS)).map(|index| (index * COLUMNS).min(columns - COLUMNS))
    {
        for row in (0..(rows - 1) / ROWS).map(|index| index * ROWS) {
            copy(target.offset(row, column), source.offset(row, column));
        }
        copy(
            target.offset(rows - ROWS, column),
            source.offset(rows - ROWS, column),
        );
    }
}

/// # Safety
///
/// Both grids must hold 4 by 4 elements of 4 bytes.
#[inline(always)]
unsafe fn transpose_4x4_u32<S: Simd>(simd: S, target: Grid, source: Grid) {
    // SAFETY: the caller guarantees that both grids hold one tile.
    unsafe {
        let load = |column| {
            u32x4::load_array(
                simd,
                source.at(0, column).cast::<[u32; 4]>().read_unaligned(),
            )
        };
        let even = load(0).interleave(load(2));
        let odd = load(1).interleave(load(3));
        let top = even.0.interleave(odd.0);
        let bottom = even.1.interleave(odd.1);
        for (row, vector) in [top.0, top.1, bottom.0, bottom.1].into_iter().enumerate() {
            target
                .at(row, 0)
                .cast::<[u32; 4]>()
                .write_unaligned(vector.to_array());
        }
    }
}

/// # Safety
///
/// Both grids must hold 2 by 2 elements of 8 bytes.
#[inline(always)]
unsafe fn transpose_2x2_u64<S: Simd>(simd: S, target: Grid, source: Grid) {
    // SAFETY: the caller guarantees that both grids hold one tile.
    unsafe {
        let load = |column| {
            u64x2::load_array(
                simd,
                source.at(0, column).cast::<[u64; 2]>().read_unaligned(),
            )
        };
        let (top, bottom) = load(0).interleave(load(1));
        target
            .at(0, 0)
            .cast::<[u64; 2]>()
            .write_unaligned(top.to_array());
        target
            .at(1, 0)
            .cast::<[u64; 2]>()
            .write_unaligned(bottom.to_array());
    }
}

/// Transposes two adjacent tiles, one in each 128-bit half of the registers. The portable shuffles cross
/// the halves, which takes twice as long.
#[cfg(target_arch = "x86_64")]
mod avx2 {
    use super::Grid;
    use core::arch::x86_64::*;

    /// # Safety
    ///
    /// The CPU must have AVX2, and both grids must hold 4 by 8 elements of 4 bytes.
    #[inline(always)]
    pub(crate) unsafe fn transpose_4x8_u32(target: Grid, source: Grid) {
        // SAFETY: the caller guarantees AVX2, and that both grids hold one tile.
        unsafe {
            let mut vectors = [_mm256_setzero_ps(); 4];
            for (column, vector) in vectors.iter_mut().enumerate() {
                *vector = _mm256_loadu2_m128(
                    source.at(0, column + 4).cast(),
                    source.at(0, column).cast(),
                );
            }
            let [a, b, c, d] = vectors;
            let top = (_mm256_unpacklo_ps(a, b), _mm256_unpacklo_ps(c, d));
            let bottom = (_mm256_unpackhi_ps(a, b), _mm256_unpackhi_ps(c, d));
            for (row, (left, right)) in [(0, top), (2, bottom)] {
                _mm256_storeu_ps(
                    target.at(row, 0).cast(),
                    _mm256_shuffle_ps::<0x44>(left, right),
                );
                _mm256_storeu_ps(
                    target.at(row + 1, 0).cast(),
                    _mm256_shuffle_ps::<0xee>(left, right),
                );
            }
        }
    }

    /// # Safety
    ///
    /// The CPU must have AVX2, and both grids must hold 2 by 4 elements of 8 bytes.
    #[inline(always)]
    pub(crate) unsafe fn transpose_2x4_u64(target: Grid, source: Grid) {
        // SAFETY: the caller guarantees AVX2, and that both grids hold one tile.
        unsafe {
            let a = _mm256_loadu2_m128d(source.at(0, 2).cast(), source.at(0, 0).cast());
            let b = _mm256_loadu2_m128d(source.at(0, 3).cast(), source.at(0, 1).cast());
            _mm256_storeu_pd(target.at(0, 0).cast(), _mm256_unpacklo_pd(a, b));
            _mm256_storeu_pd(target.at(1, 0).cast(), _mm256_unpackhi_pd(a, b));
        }
    }
}

/// Interleaves the columns of `planar` into the rows of `interleaved` if `FORWARD`, and otherwise
/// deinterleaves them. With a constant width, the compiler emits shuffles.
///
/// # Safety
///
/// Both grids must hold `[rows, WIDTH]` elements of 4 bytes. `interleaved` must be contiguous, and so
/// must each column of `planar`.
unsafe fn interleave_columns<const WIDTH: usize, const FORWARD: bool>(
    interleaved: Grid,
    planar: Grid,
    rows: usize,
) {
    let columns: [*mut [u8; 4]; WIDTH] = core::array::from_fn(|column| planar.at(0, column).cast());
    let interleaved = interleaved.first.cast::<[u8; 4]>();
    dispatch!(|_, FMA| {
        // Local copies of the captured pointers cannot alias the stores.
        let (interleaved, columns) = (interleaved, columns);
        for row in 0..rows {
            for (index, column) in columns.into_iter().enumerate() {
                // SAFETY: the caller guarantees that both grids hold `[rows, WIDTH]` elements.
                unsafe {
                    let [interleaved, planar] = [
                        interleaved.add(row * WIDTH + index).cast::<u32>(),
                        column.add(row).cast(),
                    ];
                    let (target, source) = if FORWARD {
                        (interleaved, planar)
                    } else {
                        (planar, interleaved)
                    };
                    target.write_unaligned(source.read_unaligned());
                }
            }
        }
    })
}
