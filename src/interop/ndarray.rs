//! Zero-copy conversions to and from ndarray's arrays and views.

use super::foreign;
use crate::backend::{Buffer, Host, HostMut};
use crate::element::Element;
use crate::error::ShapeError;
use crate::layout::Layout;
use crate::shape::Shape;
use crate::tensor::{Tensor, TensorView, TensorViewMut};
use ndarray::{
    Array, ArrayBase, ArrayView, ArrayViewMut, Axis, Dimension, IntoDimension, RawData,
    ShapeBuilder, StrideShape,
};

/// ndarray's type for the rank of `S`.
type Rank<S> = <<S as Shape>::Index as IntoDimension>::Dim;

impl<S: Shape<Index: IntoDimension>, T: Element, B: Host> Tensor<S, T, B> {
    /// Borrows the elements as an ndarray view of the same rank.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].t().as_ndarray(), ndarray::array![[1, 3], [2, 4]]);
    /// ```
    pub fn as_ndarray(&self) -> ArrayView<'_, T, Rank<S>> {
        let x = self.read();
        let (shape, lowest_offset) = make_strides_nonnegative(x.layout());
        // SAFETY: `shape` addresses the elements of `self`, and the view has the lifetime of `&self`.
        restore_negative_strides(
            unsafe { ArrayView::from_shape_ptr(shape, x.base().add(lowest_offset)) },
            x.layout(),
        )
    }

    /// Like [`as_ndarray`](Self::as_ndarray), for writing. Shared elements are copied first.
    pub fn as_ndarray_mut(&mut self) -> ArrayViewMut<'_, T, Rank<S>>
    where
        B: HostMut,
    {
        let x = self.write();
        let (shape, lowest_offset) = make_strides_nonnegative(x.layout());
        // SAFETY: `shape` addresses the elements of `self`, which `write` made distinct and exclusive for the
        // lifetime of `&mut self`.
        restore_negative_strides(
            unsafe { ArrayViewMut::from_shape_ptr(shape, x.base().add(lowest_offset)) },
            x.layout(),
        )
    }
}

/// The shape of `layout` with absolute strides, and its lowest offset. ndarray's constructors reject negative strides.
fn make_strides_nonnegative<D: Dimension>(layout: &Layout) -> (StrideShape<D>, usize) {
    let mut shape = D::zeros(layout.rank());
    let mut strides = D::zeros(layout.rank());
    for (axis, (&size, &stride)) in layout.shape().iter().zip(layout.strides()).enumerate() {
        shape[axis] = size;
        strides[axis] = if size > 1 { stride.unsigned_abs() } else { 0 };
    }
    if layout.is_empty() {
        return (shape.into(), 0);
    }
    (
        shape.strides(strides),
        layout.offset() - layout.offset_from_lowest(),
    )
}

/// Inverts the axes of `view` whose stride in `layout` is negative.
fn restore_negative_strides<Data: RawData, D: Dimension>(
    mut view: ArrayBase<Data, D>,
    layout: &Layout,
) -> ArrayBase<Data, D> {
    for axis in (0..layout.rank()).filter(|&axis| layout.strides()[axis] < 0) {
        view.invert_axis(Axis(axis));
    }
    view
}

impl<'a, S: Shape, T: Element, D: Dimension> TryFrom<ArrayView<'a, T, D>> for TensorView<'a, S, T> {
    type Error = ShapeError;

    fn try_from(array: ArrayView<'a, T, D>) -> Result<Self, ShapeError> {
        // SAFETY: `array` borrows the elements for `'a`.
        unsafe { foreign::view(array.as_ptr(), array.shape(), array.strides()) }
    }
}

impl<'a, S: Shape, T: Element, D: Dimension> TryFrom<ArrayViewMut<'a, T, D>>
    for TensorViewMut<'a, S, T>
{
    type Error = ShapeError;

    fn try_from(mut array: ArrayViewMut<'a, T, D>) -> Result<Self, ShapeError> {
        // SAFETY: `array` borrows the elements exclusively for `'a`, and is consumed.
        unsafe { foreign::view_mut(array.as_mut_ptr(), array.shape(), array.strides()) }
    }
}

impl<S: Shape, T: Element, D: Dimension> TryFrom<Array<T, D>> for Tensor<S, T> {
    type Error = ShapeError;

    fn try_from(array: Array<T, D>) -> Result<Self, ShapeError> {
        let source_layout = foreign::make_layout::<S>(array.shape(), array.strides())?;
        let (elements, first) = array.into_raw_vec_and_offset();
        let layout = Layout::new(
            source_layout.shape(),
            source_layout.strides(),
            first.unwrap_or(0),
            elements.len(),
        )?;
        Ok(Self::from_data(Buffer::from_vec(elements, layout)))
    }
}
