//! The borrowed, strided matrix that the matmul kernels take.

use crate::storage::Strided;
use core::marker::PhantomData;
use core::ops::Range;

/// A two-dimensional view of borrowed elements.
///
/// Invariant: for `'a`, `address(row, column)` is an initialised element that nothing writes, for
/// every `row < rows` and `column < columns`. The kernels rely on it, so other modules only read
/// the fields, and change them through `with_layout`.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a, T> {
    first: *const T,
    pub rows: usize,
    pub columns: usize,
    /// The row stride and the column stride, in elements.
    pub strides: [isize; 2],
    borrow: PhantomData<&'a T>,
}

// SAFETY: a `Matrix` gives only shared access to its elements, like `&[T]`.
unsafe impl<T: Sync> Sync for Matrix<'_, T> {}

impl<'a, T> Matrix<'a, T> {
    /// The first matrix of `x`. A vector is a row if `is_lhs`, and otherwise a column. Panics if the
    /// batch is empty and the matrix is not.
    #[inline(always)]
    pub(crate) fn from_operand(x: Strided<'a, T>, is_lhs: bool) -> Self {
        let ([rows, columns], strides) = match (x.layout().shape(), x.layout().strides()) {
            (&[.., rows, columns], &[.., row_stride, column_stride]) => {
                ([rows, columns], [row_stride, column_stride])
            }
            (&[len], &[stride]) if is_lhs => ([1, len], [0, stride]),
            (&[len], &[stride]) => ([len, 1], [stride, 1]),
            _ => unreachable!("a matmul operand has rank 1 or more"),
        };
        assert!(!x.layout().is_empty() || rows == 0 || columns == 0);
        Self {
            first: x.first(),
            rows,
            columns,
            strides,
            borrow: PhantomData,
        }
    }

    #[inline(always)]
    pub(crate) fn row_major(elements: &'a [T], rows: usize, columns: usize) -> Self {
        assert!(rows.checked_mul(columns) == Some(elements.len()));
        Self {
            first: elements.as_ptr(),
            rows,
            columns,
            strides: [columns as isize, 1],
            borrow: PhantomData,
        }
    }

    /// # Safety
    ///
    /// The result must satisfy the invariant of `Matrix`.
    #[cfg(feature = "std")]
    #[inline(always)]
    pub(super) unsafe fn from_raw(
        first: *const T,
        [rows, columns]: [usize; 2],
        strides: [isize; 2],
    ) -> Self {
        Self {
            first,
            rows,
            columns,
            strides,
            borrow: PhantomData,
        }
    }

    /// The matrix with the same first element, and the given sizes and strides.
    ///
    /// # Safety
    ///
    /// Every element of the result must be an element of the borrowed operand.
    #[inline(always)]
    pub(super) unsafe fn with_layout(
        self,
        [rows, columns]: [usize; 2],
        strides: [isize; 2],
    ) -> Self {
        Self {
            rows,
            columns,
            strides,
            ..self
        }
    }

    #[inline(always)]
    pub(super) fn as_ptr(&self) -> *const T {
        self.first
    }

    #[inline(always)]
    pub(crate) fn submatrix(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        assert!(rows.end <= self.rows && columns.end <= self.columns);
        Self {
            first: self.address(rows.start, columns.start),
            rows: rows.len(),
            columns: columns.len(),
            ..self
        }
    }

    /// # Safety
    ///
    /// `F` must be `T`.
    #[inline(always)]
    pub(crate) unsafe fn cast<F>(self) -> Matrix<'a, F> {
        Matrix {
            first: self.first.cast(),
            rows: self.rows,
            columns: self.columns,
            strides: self.strides,
            borrow: PhantomData,
        }
    }

    pub(crate) fn transposed(self) -> Self {
        Self {
            rows: self.columns,
            columns: self.rows,
            strides: [self.strides[1], self.strides[0]],
            ..self
        }
    }

    /// Panics unless the column stride is 1.
    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> &'a [T] {
        assert!(row < self.rows && self.strides[1] == 1);
        // SAFETY: `row` is in bounds, and its `self.columns` elements are contiguous.
        unsafe { core::slice::from_raw_parts(self.address(row, 0), self.columns) }
    }

    #[inline(always)]
    pub(crate) fn address(&self, row: usize, column: usize) -> *const T {
        self.first
            .wrapping_offset(row as isize * self.strides[0] + column as isize * self.strides[1])
    }

    /// # Safety
    ///
    /// The borrowed operand must contain a matrix of the same sizes and strides at `offset`
    /// elements from this one.
    #[inline(always)]
    pub(crate) unsafe fn offset(self, offset: isize) -> Self {
        Self {
            first: self.first.wrapping_offset(offset),
            ..self
        }
    }
}
