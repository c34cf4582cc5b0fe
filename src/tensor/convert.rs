//! Conversions to heap tensors from vectors, arrays and shared memory.

use super::checks;
use super::tensor::Tensor;
use crate::backend::{Buffer, Inline};
use crate::element::Element;
use crate::error::{ShapeError, or_raise};
use crate::layout::Layout;
use crate::shape::rules::ArrayLen;
use crate::shape::{Dim, Dyn, IntoShape, Shape, Size, StaticShape};
use std::sync::Arc;

impl<S: Shape, T: Element> Tensor<S, T> {
    /// Takes ownership of elements that are in row-major order, without a copy.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// dims! { Row }
    /// let x = Tensor::from_vec((Row(2), Size::<2>), vec![1, 2, 3, 4])?;
    /// assert_eq!(x, [[1, 2], [3, 4]]);
    /// # Ok::<(), ShapeError>(())
    /// ```
    pub fn from_vec(
        shape: impl IntoShape<Shape = S>,
        elements: Vec<T>,
    ) -> Result<Self, ShapeError> {
        let shape = shape.into_shape();
        let sizes = &shape.sizes();
        checks::check_element_count("from_vec", elements.len(), S::named(sizes))?;
        Ok(
            Self::from_data(Buffer::from_vec(elements, Layout::dense(sizes)))
                .with_factors_of(&shape),
        )
    }

    /// Shares memory that has another owner, such as a mapped file. A write copies it first.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let shared: std::sync::Arc<[u8]> = [1, 2, 3, 4].into();
    /// let x = Tensor::from_owner([2, 2], shared.clone())?;
    /// assert_eq!(x.as_slice().unwrap().as_ptr(), shared.as_ptr());
    /// # Ok::<(), ShapeError>(())
    /// ```
    pub fn from_owner(
        shape: impl IntoShape<Shape = S>,
        owner: impl AsRef<[T]> + Send + Sync + 'static,
    ) -> Result<Self, ShapeError> {
        let shape = shape.into_shape();
        let sizes = &shape.sizes();
        let buffer = Buffer::from_owner(Arc::new(owner), |owner| {
            let elements = owner.as_ref();
            checks::check_element_count("from_owner", elements.len(), S::named(sizes))?;
            Ok((elements, Layout::dense(sizes)))
        });
        Ok(Self::from_data(buffer?).with_factors_of(&shape))
    }
}

impl<T: Element> From<Vec<T>> for Tensor<(Dyn,), T> {
    fn from(elements: Vec<T>) -> Self {
        or_raise(Self::from_vec([elements.len()], elements))
    }
}

impl<T: Element> FromIterator<T> for Tensor<(Dyn,), T> {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        Vec::from_iter(elements).into()
    }
}

macro_rules! from_arrays {
    ($($array:ty => $($len:ident $dim:ident),*;)*) => {$(
        impl<T: Element, $(const $len: usize, $dim: Dim),*> From<$array> for Tensor<($($dim,)*), T>
        where
            $(Size<$len>: ArrayLen<Dim = $dim>,)*
        {
            fn from(array: $array) -> Self {
                Self::__from_literal(<($(Size<$len>,)*)>::flat(&array))
            }
        }
    )*};
}

from_arrays! {
    [T; I] => I X;
    [[T; J]; I] => I X, J Y;
    [[[T; K]; J]; I] => I X, J Y, K Z;
}

impl<S: Shape, T: Element> From<Tensor<S, T, Inline>> for Tensor<S, T> {
    fn from(inline: Tensor<S, T, Inline>) -> Self {
        inline.to()
    }
}

impl<S: StaticShape, T: Element> From<Tensor<S, T>> for Tensor<S, T, Inline> {
    fn from(heap: Tensor<S, T>) -> Self {
        heap.to()
    }
}
