//! Copies a 2-D block of elements between any two layouts. Only the element size matters.

use super::grid::Grid;
use super::transpose::transpose;
use crate::cpu::simd::dispatch;
use crate::element::Element;
use crate::storage::uninit::copy_run;
use core::mem::MaybeUninit;
use core::ptr;
use core::slice::{from_raw_parts, from_raw_parts_mut};

/// The properties of an element type that a copy depends on.
#[derive(Clone, Copy)]
pub(crate) struct Bytes {
    pub size: usize,
    /// Whether the type has no padding, so that it may be read as an integer.
    pub is_plain_data: bool,
}

impl Bytes {
    pub(crate) const fn of<T: Element>() -> Self {
        Self {
            size: size_of::<T>(),
            is_plain_data: T::DTYPE.is_some(),
        }
    }
}

/// # Safety
///
/// Both grids must hold `[rows, columns]` elements, and must not overlap.
pub(crate) unsafe fn copy_block(
    target: Grid,
    source: Grid,
    [rows, columns]: [usize; 2],
    bytes: Bytes,
) {
    let unit_stride = bytes.size as isize;
    // SAFETY: each arm accesses only the `[rows, columns]` elements of the two disjoint grids.
    unsafe {
        match bytes.size {
            size if target.column == unit_stride
                && source.column == unit_stride
                && columns * size >= 32 =>
            {
                for row in 0..rows {
                    let [target, source] =
                        [target, source].map(|grid| grid.at(row, 0).cast::<MaybeUninit<u8>>());
                    copy_run(
                        from_raw_parts_mut(target.cast(), columns * size),
                        from_raw_parts(source, columns * size),
                    );
                }
            }
            size if source.row == 0
                && target.column == unit_stride
                && target.row == unit_stride * columns as isize
                && rows > 16 =>
            {
                copy_block(target, source, [16, columns], bytes);
                let mut copied_bytes = 16 * columns * size;
                let total_bytes = rows * columns * size;
                while copied_bytes < total_bytes {
                    ptr::copy_nonoverlapping(
                        target.first,
                        target.first.add(copied_bytes),
                        copied_bytes.min(total_bytes - copied_bytes),
                    );
                    copied_bytes *= 2;
                }
            }
            4 if bytes.is_plain_data
                && [target.column, target.row, source.column, source.row]
                    == [4, 4 * columns as isize, 0, 4]
                && (2..=7).contains(&columns)
                && rows >= 32 =>
            {
                [
                    broadcast_column::<2>,
                    broadcast_column::<3>,
                    broadcast_column::<4>,
                    broadcast_column::<5>,
                    broadcast_column::<6>,
                    broadcast_column::<7>,
                ][columns - 2](target.first, source.first, rows)
            }
            4 | 8
                if bytes.is_plain_data
                    && target.column == unit_stride
                    && source.row == unit_stride
                    && source.column != 0
                    && transpose(target, source, [rows, columns], bytes.size) => {}
            1 => copy_elements::<1>(target, source, [rows, columns]),
            2 => copy_elements::<2>(target, source, [rows, columns]),
            4 => copy_elements::<4>(target, source, [rows, columns]),
            8 => copy_elements::<8>(target, source, [rows, columns]),
            16 => copy_elements::<16>(target, source, [rows, columns]),
            size => (0..rows).for_each(|row| {
                (0..columns).for_each(|column| {
                    ptr::copy_nonoverlapping(source.at(row, column), target.at(row, column), size)
                });
            }),
        }
    }
}

/// Broadcasts a column to `WIDTH` columns. With a constant width, the compiler emits shuffles.
///
/// # Safety
///
/// `source` must hold `rows` elements of 4 bytes without padding, and `target` must be writable for
/// `rows * WIDTH` such elements.
unsafe fn broadcast_column<const WIDTH: usize>(target: *mut u8, source: *mut u8, rows: usize) {
    let target = target.cast::<u32>();
    let source = source.cast::<u32>();
    dispatch!(|_, FMA| {
        // Local copies of the captured pointers cannot alias the stores.
        let (target, source) = (target, source);
        for row in 0..rows {
            // SAFETY: the caller guarantees `rows` elements in `source`, and `rows * WIDTH` in `target`.
            unsafe {
                let element = source.add(row).read_unaligned();
                for column in 0..WIDTH {
                    target.add(row * WIDTH + column).write_unaligned(element);
                }
            }
        }
    })
}

/// # Safety
///
/// As for `copy_block`.
unsafe fn copy_elements<const SIZE: usize>(
    mut target: Grid,
    mut source: Grid,
    [mut rows, mut columns]: [usize; 2],
) {
    let unit_stride = SIZE as isize;
    if source.column == 0
        && target.column == unit_stride
        && target.row == unit_stride * columns as isize
        && (2..=8).contains(&columns)
        && rows > 4
    {
        // Each row is one write of 8 elements, and the following rows overwrite the excess.
        for row in 0..rows - 4 {
            // SAFETY: the excess of at most 6 elements fits in the last four rows.
            unsafe {
                target
                    .at(row, 0)
                    .cast::<[MaybeUninit<[u8; SIZE]>; 8]>()
                    .write([source.at(row, 0).cast::<MaybeUninit<_>>().read(); 8])
            };
        }
        (target, source, rows) = (target.offset(rows - 4, 0), source.offset(rows - 4, 0), 4);
    }
    // The inner loop should be long, and should read with the smaller stride.
    if rows > columns && columns < 8
        || rows >= 8 && source.row != 0 && source.row.abs() < source.column.abs()
    {
        (target, source, rows, columns) = (target.transposed(), source.transposed(), columns, rows);
    }
    // With constant strides, the compiler vectorises the same loop.
    let copy = |target: Grid, source: Grid| {
        for row in 0..rows {
            for column in 0..columns {
                let [target, source] = [target, source]
                    .map(|grid| grid.at(row, column).cast::<MaybeUninit<[u8; SIZE]>>());
                // SAFETY: the caller guarantees that both grids hold `[rows, columns]` elements.
                unsafe { target.write(source.read()) };
            }
        }
    };
    match (target.column == unit_stride, source.column) {
        (true, 0) => copy(
            Grid {
                column: unit_stride,
                ..target
            },
            Grid {
                column: 0,
                ..source
            },
        ),
        (true, stride) if stride == -unit_stride => copy(
            Grid {
                column: unit_stride,
                ..target
            },
            Grid {
                column: -unit_stride,
                ..source
            },
        ),
        _ => copy(target, source),
    }
}
