//! An untyped 2-D view of memory.

/// An untyped pointer, with a row stride and a column stride in bytes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Grid {
    pub first: *mut u8,
    pub row: isize,
    pub column: isize,
}

impl Grid {
    #[inline(always)]
    pub(crate) fn at(self, row: usize, column: usize) -> *mut u8 {
        self.first
            .wrapping_offset(row as isize * self.row + column as isize * self.column)
    }

    #[inline(always)]
    pub(crate) fn offset(self, row: usize, column: usize) -> Self {
        Self {
            first: self.at(row, column),
            ..self
        }
    }

    #[inline(always)]
    pub(crate) fn transposed(self) -> Self {
        Self {
            first: self.first,
            row: self.column,
            column: self.row,
        }
    }

    /// A grid at `first`, from strides in elements.
    #[inline(always)]
    pub(crate) fn new<T>(first: *const T, [row, column]: [isize; 2]) -> Self {
        let size = size_of::<T>() as isize;
        Self {
            first: first.cast_mut().cast(),
            row: row * size,
            column: column * size,
        }
    }
}
