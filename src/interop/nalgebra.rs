//! Conversions to and from nalgebra's matrices. Static sizes stay static.

use super::foreign;
use crate::backend::{Buffer, Host};
use crate::element::Element;
use crate::error::{ShapeError, or_raise, shape_error};
use crate::layout::Layout;
use crate::shape::{Dim, Dyn, One, Size};
use crate::tensor::{Matrix, Tensor, TensorView, TensorViewMut, Vector};
use nalgebra::allocator::Allocator;
use nalgebra::{self as na, Const, DefaultAllocator, MatrixView, OMatrix, SMatrix, SVector};

/// Maps an nalgebra dim to a shapewise dim.
pub trait Theirs: na::Dim {
    type Ours: Dim;
}

impl<const N: usize> Theirs for Const<N> {
    type Ours = Size<N>;
}

impl Theirs for na::Dyn {
    type Ours = Dyn;
}

/// Maps a shapewise dim to an nalgebra dim.
#[diagnostic::on_unimplemented(
    message = "nalgebra has no dim for `{Self}`",
    label = "`rename` it to a `Size<N>` or to `Dyn`"
)]
pub trait Ours: Dim {
    type Theirs: na::Dim;
}

impl<const N: usize> Ours for Size<N> {
    type Theirs = Const<N>;
}

impl Ours for One {
    type Theirs = Const<1>;
}

impl Ours for Dyn {
    type Theirs = na::Dyn;
}

impl<R: Ours, C: Ours, T: Element, B: Host> Tensor<(R, C), T, B> {
    /// Borrows the elements as an nalgebra view. They must be contiguous in column-major order, as those of a
    /// contiguous tensor's transpose are.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let x = tensor![[1.0, 2.0], [3.0, 4.0]];
    /// assert_eq!(x.t().as_nalgebra()?.determinant(), -2.0);
    /// # Ok::<(), ShapeError>(())
    /// ```
    // nalgebra 0.35 goes out of bounds when it multiplies or iterates a view with other strides.
    pub fn as_nalgebra(&self) -> Result<MatrixView<'_, T, R::Theirs, C::Theirs>, ShapeError> {
        let x = self.read();
        let (rows, columns) = self.nalgebra_shape();
        let layout = x.layout();
        if layout.is_empty() {
            return Ok(MatrixView::from_slice_generic(&[], rows, columns));
        }
        if !layout.transpose().is_contiguous() {
            return shape_error!(
                "as_nalgebra: the strides {:?} are not column-major; borrow the transpose, or copy with `to_nalgebra`",
                layout.strides()
            );
        }
        // SAFETY: the elements are contiguous, and the slice has the lifetime of `&self`.
        let elements =
            unsafe { std::slice::from_raw_parts(x.base().add(layout.offset()), layout.len()) };
        Ok(MatrixView::from_slice_generic(elements, rows, columns))
    }

    /// Copies the elements into an nalgebra matrix.
    pub fn to_nalgebra(&self) -> OMatrix<T, R::Theirs, C::Theirs>
    where
        DefaultAllocator: Allocator<R::Theirs, C::Theirs>,
    {
        let (rows, columns) = self.nalgebra_shape();
        OMatrix::from_fn_generic(rows, columns, |row, column| self[[row, column]])
    }

    fn nalgebra_shape(&self) -> (R::Theirs, C::Theirs) {
        let sizes = self.sizes();
        (na::Dim::from_usize(sizes[0]), na::Dim::from_usize(sizes[1]))
    }
}

fn get_sizes_and_strides<T, R: na::Dim, C: na::Dim>(
    matrix: &na::Matrix<T, R, C, impl na::RawStorage<T, R, C>>,
) -> ([usize; 2], [isize; 2]) {
    (
        matrix.shape().into(),
        <[usize; 2]>::from(matrix.strides()).map(usize::cast_signed),
    )
}

impl<'a, R: Theirs, C: Theirs, T: Element, MatrixStorage: na::Storage<T, R, C>>
    From<&'a na::Matrix<T, R, C, MatrixStorage>> for TensorView<'a, (R::Ours, C::Ours), T>
{
    fn from(matrix: &'a na::Matrix<T, R, C, MatrixStorage>) -> Self {
        let (sizes, strides) = get_sizes_and_strides(matrix);
        // SAFETY: the matrix is borrowed for `'a`.
        or_raise(unsafe { foreign::view(matrix.as_ptr(), &sizes, &strides) })
    }
}

impl<'a, R: Theirs, C: Theirs, T: Element, MatrixStorage: na::StorageMut<T, R, C>>
    From<&'a mut na::Matrix<T, R, C, MatrixStorage>> for TensorViewMut<'a, (R::Ours, C::Ours), T>
{
    fn from(matrix: &'a mut na::Matrix<T, R, C, MatrixStorage>) -> Self {
        let (sizes, strides) = get_sizes_and_strides(matrix);
        // SAFETY: the matrix is borrowed exclusively for `'a`, and its elements are distinct.
        or_raise(unsafe { foreign::view_mut(matrix.as_mut_ptr(), &sizes, &strides) })
    }
}

impl<R: Theirs, C: Theirs, T: Element> From<na::Matrix<T, R, C, na::VecStorage<T, R, C>>>
    for Tensor<(R::Ours, C::Ours), T>
where
    na::VecStorage<T, R, C>: na::RawStorage<T, R, C>,
{
    fn from(matrix: na::Matrix<T, R, C, na::VecStorage<T, R, C>>) -> Self {
        let (sizes, strides) = get_sizes_and_strides(&matrix);
        let layout = or_raise(Layout::new(&sizes, &strides, 0, matrix.len()));
        Self::from_data(Buffer::from_vec(matrix.data.into(), layout))
    }
}

impl<const R: usize, const C: usize, T: Element> From<SMatrix<T, R, C>> for Matrix<R, C, T> {
    fn from(matrix: SMatrix<T, R, C>) -> Self {
        Self::from_array(matrix.transpose().data.0)
    }
}

impl<const R: usize, const C: usize, T: Element> From<Matrix<R, C, T>> for SMatrix<T, R, C> {
    fn from(matrix: Matrix<R, C, T>) -> Self {
        SMatrix::from_array_storage(na::ArrayStorage(matrix.to_array())).transpose()
    }
}

impl<const N: usize, T: Element> From<SVector<T, N>> for Vector<N, T> {
    fn from(vector: SVector<T, N>) -> Self {
        Self::from_array(vector.into())
    }
}

impl<const N: usize, T: Element> From<Vector<N, T>> for SVector<T, N> {
    fn from(vector: Vector<N, T>) -> Self {
        vector.to_array().into()
    }
}
