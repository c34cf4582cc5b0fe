//! Other crates' strided arrays. Their pointer is to the first element, and a buffer's is to the lowest address.

use crate::backend::Exclusive;
use crate::element::Element;
use crate::error::ShapeError;
use crate::layout::Layout;
use crate::shape::Shape;
use crate::storage::Strided;
use crate::tensor::{Tensor, TensorView, TensorViewMut, check_shape};

/// The layout for a buffer that starts at the lowest element, if the sizes are those of `S`.
pub(super) fn make_layout<S: Shape>(
    shape: &[usize],
    strides: &[isize],
) -> Result<Layout, ShapeError> {
    // The stride of an axis with fewer than two elements is arbitrary.
    let is_used = |size| size > 1 && !shape.contains(&0);
    let axes = shape.iter().zip(strides);
    let strides: Vec<_> = axes
        .map(|(&size, &stride)| if is_used(size) { stride } else { 0 })
        .collect();
    let reversed_axes = shape
        .iter()
        .zip(&strides)
        .filter(|(_, stride)| **stride < 0);
    let offset = reversed_axes
        .map(|(size, stride)| (size - 1) * stride.unsigned_abs())
        .sum();
    let layout = Layout::new(shape, &strides, offset, usize::MAX)?;
    check_shape(S::DIMS, layout.sizes())?;
    Ok(layout)
}

/// # Safety
///
/// `first` and the strides must describe elements that can be read, and do not change, for `'a`.
pub(super) unsafe fn view<'a, S: Shape, T: Element>(
    first: *const T,
    shape: &[usize],
    strides: &[isize],
) -> Result<TensorView<'a, S, T>, ShapeError> {
    let layout = make_layout::<S>(shape, strides)?;
    // SAFETY: the caller guarantees that the elements are readable and unchanged for `'a`. `first - offset` is
    // the element with the lowest address.
    Ok(unsafe { TensorView::from_strided(Strided::from_raw(first.sub(layout.offset()), &layout)) })
}

/// # Safety
///
/// `first` and the strides must describe distinct elements that are borrowed exclusively for `'a`.
pub(super) unsafe fn view_mut<'a, S: Shape, T: Element>(
    first: *mut T,
    shape: &[usize],
    strides: &[isize],
) -> Result<TensorViewMut<'a, S, T>, ShapeError> {
    let layout = make_layout::<S>(shape, strides)?;
    // SAFETY: the caller guarantees that the elements are distinct and borrowed exclusively for `'a`. `first
    // - offset` is the element with the lowest address.
    Ok(TensorViewMut(Tensor::from_data(unsafe {
        Exclusive::from_raw(first.sub(layout.offset()), layout)
    })))
}
