//! Read-only views of borrowed memory.

use super::borrowed_mut::{impl_assign_source, impl_view_traits};
use super::checks;
use super::operand::{ArgWithFactors, Operand};
use super::tensor::Tensor;
use super::view::Viewable;
use crate::backend::{Arg, Buffer, Heap, Host};
use crate::element::Element;
use crate::error::ShapeError;
use crate::layout::{Layout, Sizes, View};
use crate::shape::factor_sizes::{FactorSource, FactorTable};
use crate::shape::{DimInfo, IntoShape, Shape};
use crate::storage::Strided;
use core::marker::PhantomData;
use core::{fmt, ops};

/// Borrowed elements. It dereferences to a heap tensor, so it can be passed as a `&Tensor`.
///
/// The [`ViewOps`](super::ViewOps) of a `TensorView` return another `TensorView`, without a copy. A `Tensor`
/// has no lifetime, so the same ops on the dereferenced `&Tensor`, as in a function that was passed this
/// view, copy the selected elements. So do `reshape` and `broadcast`.
///
/// ```
/// # use shapewise::prelude::*;
/// let samples = [1.0, 2.0, 3.0, 4.0];
/// let x = TensorView::borrow([2, 2], &samples)?;
/// assert_eq!(x.t().sum::<Axis<1>>(), [4.0, 6.0]);
/// # Ok::<(), ShapeError>(())
/// ```
pub struct TensorView<'a, S: Shape, T: Element = f32>(Tensor<S, T>, PhantomData<&'a [T]>);

impl<'a, S: Shape, T: Element> TensorView<'a, S, T> {
    /// # Safety
    ///
    /// The elements must stay valid and unchanged for `'a`.
    #[inline]
    pub(crate) unsafe fn from_strided(elements: Strided<T>) -> Self {
        // SAFETY: the view carries `'a`, and gives out only shared references to the buffer.
        Self(
            Tensor::from_data(unsafe { Buffer::borrowing(elements) }),
            PhantomData,
        )
    }

    #[inline(always)]
    fn inherit_factors(self, source: FactorSource) -> Self {
        Self(self.0.inherit_factors(&[source]), PhantomData)
    }

    /// Borrows elements that are in row-major order. Their number must be the shape's.
    pub fn borrow(shape: impl IntoShape<Shape = S>, elements: &'a [T]) -> Result<Self, ShapeError> {
        let shape = shape.into_shape();
        let sizes = &shape.sizes();
        checks::check_element_count("borrow", elements.len(), S::named(sizes))?;
        // SAFETY: `elements` is borrowed for `'a`.
        let view = unsafe { Self::from_strided(Strided::new(elements, &Layout::dense(sizes))) };
        Ok(Self(view.0.with_factors_of(&shape), PhantomData))
    }

    /// Borrows elements with any strides. `offset` is the index of the first one in `elements`.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let windows = TensorView::borrow_strided([2, 2], &[1, 2, 3], &[1, 1], 0)?;
    /// assert_eq!(windows, [[1, 2], [2, 3]]);
    /// # Ok::<(), ShapeError>(())
    /// ```
    pub fn borrow_strided(
        shape: impl IntoShape<Shape = S>,
        elements: &'a [T],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self, ShapeError> {
        let shape = shape.into_shape();
        let layout = Layout::new(&shape.sizes(), strides, offset, elements.len())?;
        // SAFETY: `elements` is borrowed for `'a`.
        let view = unsafe { Self::from_strided(Strided::new(elements, &layout)) };
        Ok(Self(view.0.with_factors_of(&shape), PhantomData))
    }
}

impl<S: Shape, T: Element, B: Host> Tensor<S, T, B> {
    /// Borrows the elements. It lets an inline tensor or a mutable view stand in for a heap tensor.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1.0, 2.0] + Vector::new([10.0, 20.0]).view(), [11.0, 22.0]);
    /// ```
    #[inline]
    pub fn view(&self) -> TensorView<'_, S, T> {
        // SAFETY: the view has the lifetime of `&self`.
        unsafe { TensorView::from_strided(self.read()) }.inherit_factors(self.factor_source())
    }
}

impl<S: Shape, T: Element> ops::Deref for TensorView<'_, S, T> {
    type Target = Tensor<S, T>;

    #[inline(always)]
    fn deref(&self) -> &Tensor<S, T> {
        &self.0
    }
}

impl<S: Shape, T: Element> Clone for TensorView<'_, S, T> {
    #[inline]
    fn clone(&self) -> Self {
        // SAFETY: the clone borrows the same elements as `self`, for the same lifetime.
        unsafe { Self::from_strided(self.read()) }.inherit_factors(self.factor_source())
    }
}

impl<'a, S: Shape, T: Element> Viewable<S> for &TensorView<'a, S, T> {
    type With<O: Shape> = TensorView<'a, O, T>;

    #[inline(always)]
    fn source(&self) -> &Sizes {
        self.named().sizes
    }

    #[inline(always)]
    fn reindex<O: Shape>(self, op: &str, view: &View) -> TensorView<'a, O, T> {
        let viewed = self.read().with_view(
            view,
            #[inline(always)]
            |x| {
                // SAFETY: these are some of the elements that `self` borrows for `'a`.
                DimInfo::matches_sizes(O::DIMS, x.sizes())
                    .then(|| unsafe { TensorView::from_strided(x) })
            },
        );
        match viewed.flatten() {
            Some(viewed) => viewed.inherit_factors(self.factor_source()),
            None => checks::make_view_error(op, self.named(), view, O::DIMS).raise(),
        }
    }

    #[inline(always)]
    unsafe fn duplicate(&self) -> Self {
        self
    }
}

macro_rules! impl_operand {
    ($($view:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<S: Shape, T: Element> Operand<T, Heap> for $view {
            type Shape = S;

            #[inline(always)]
            fn arg(&mut self) -> ArgWithFactors<'_, S, T, Heap> {
                (Arg::Borrowed(&self.0.0), self.0.1.as_slice())
            }
        }
    )*};
}
impl_operand!(TensorView<'_, S, T>, &TensorView<'_, S, T>);

impl_view_traits!(TensorView, Heap);
