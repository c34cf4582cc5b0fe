//! Mutable views of part of a tensor, or of borrowed memory.

use super::checks;
use super::tensor::Tensor;
use super::view::Viewable;
use crate::backend::{BorrowedMut, Exclusive, Host, HostMut, Storage};
use crate::cpu::{self, Map};
use crate::element::Element;
use crate::error::{ShapeError, or_raise, shape_error};
use crate::layout::{Layout, Sizes, View};
use crate::shape::factor_sizes::{FactorSource, FactorTable};
use crate::shape::rules::BroadcastsInto;
use crate::shape::{DimInfo, IntoShape, NamedSizes, Shape, op};
use crate::storage::Strided;
use core::{fmt, ops};

/// Exclusive access to elements. It has the [`ViewOps`](super::ViewOps), which take it by value, the compound
/// assignment operators, and a tensor's element accessors. For other ops, call `view`.
///
/// ```
/// # use shapewise::prelude::*;
/// let mut x = zeros([2, 2]);
/// let mut column = x.view_mut().select::<Axis<1>>(1);
/// column += 5.0;
/// assert_eq!(x, [[0.0, 5.0], [0.0, 5.0]]);
/// ```
// Not an alias: `Viewable` for a `Tensor` by value would make rustc infer this storage for
// `Tensor::eye().t()`.
pub struct TensorViewMut<'a, S: Shape, T: Element = f32>(pub(crate) Tensor<S, T, BorrowedMut<'a>>);

impl<'a, S: Shape, T: Element> TensorViewMut<'a, S, T> {
    /// Borrows elements that are in row-major order. Their number must be the shape's.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let mut samples = [1, 2, 3, 4];
    /// TensorViewMut::borrow_mut([2, 2], &mut samples)?.diagonal().fill(0);
    /// assert_eq!(samples, [0, 2, 3, 0]);
    /// # Ok::<(), ShapeError>(())
    /// ```
    pub fn borrow_mut(
        shape: impl IntoShape<Shape = S>,
        elements: &'a mut [T],
    ) -> Result<Self, ShapeError> {
        let shape = shape.into_shape();
        let sizes = &shape.sizes();
        checks::check_element_count("borrow_mut", elements.len(), S::named(sizes))?;
        let data = Exclusive::of_slice(elements, Layout::dense(sizes));
        Ok(Self(Tensor::from_data(data).with_factors_of(&shape)))
    }

    /// Borrows elements with any strides that do not [overlap](Layout::may_overlap).
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let mut samples = [1, 2, 3];
    /// assert!(TensorViewMut::borrow_strided_mut([2], &mut samples, &[-2], 2).is_ok());
    /// assert!(TensorViewMut::borrow_strided_mut([2, 2], &mut samples, &[1, 1], 0).is_err());
    /// ```
    pub fn borrow_strided_mut(
        shape: impl IntoShape<Shape = S>,
        elements: &'a mut [T],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self, ShapeError> {
        let shape = shape.into_shape();
        let layout = Layout::new(&shape.sizes(), strides, offset, elements.len())?;
        if layout.may_overlap() {
            return shape_error!(
                "borrow_strided_mut: the shape {:?} with strides {strides:?} may reach an element twice",
                layout.sizes()
            );
        }
        Ok(Self(
            Tensor::from_data(Exclusive::of_slice(elements, layout)).with_factors_of(&shape),
        ))
    }
}

impl<'a, S: Shape, T: Element> ops::Deref for TensorViewMut<'a, S, T> {
    type Target = Tensor<S, T, BorrowedMut<'a>>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<S: Shape, T: Element> ops::DerefMut for TensorViewMut<'_, S, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl<'a, S: Shape, T: Element> Viewable<S> for TensorViewMut<'a, S, T> {
    type With<O: Shape> = TensorViewMut<'a, O, T>;

    #[inline(always)]
    fn source(&self) -> &Sizes {
        self.named().sizes
    }

    #[inline(always)]
    fn reindex<O: Shape>(self, op: &str, view: &View) -> TensorViewMut<'a, O, T> {
        let sizes = &self.sizes();
        let Tensor(mut elements, table) = self.0;
        if !(elements.reindex(view)
            && DimInfo::matches_sizes(O::DIMS, BorrowedMut::sizes::<O, T>(&elements)))
        {
            checks::make_view_error(op, S::named(sizes), view, O::DIMS).raise();
        }
        let source = FactorSource {
            dims: S::DIMS,
            table: table.as_slice(),
        };
        TensorViewMut(Tensor::from_data(elements).inherit_factors(&[source]))
    }

    #[inline(always)]
    unsafe fn duplicate(&self) -> Self {
        // SAFETY: the caller of `Viewable::duplicate` guarantees that the copies access disjoint elements.
        Self(Tensor(unsafe { self.0.0.duplicate() }, self.0.1))
    }
}

/// The source of an assignment: a scalar, or any tensor or view whose elements can be read.
#[diagnostic::on_unimplemented(
    message = "expected a `{T}` tensor or view, or a `{T}`, but found `{Self}`",
    label = "the element type differs, or this is not a tensor",
    note = "write a literal in the required type, as in `2.0` or `tensor![0.1f64]`: `tensor![0.1]` is already rounded to `f32`",
    note = "`cast::<{T}>()` converts a tensor, but a narrower type rounds, truncates or drops the imaginary part"
)]
pub trait AssignSource<T> {
    /// Its shape: `()` for a scalar.
    type Shape: Shape;

    #[doc(hidden)]
    fn elements(&self) -> Strided<'_, T>;
}

#[diagnostic::do_not_recommend]
impl<T: Element> AssignSource<T> for T {
    type Shape = ();

    #[inline(always)]
    fn elements(&self) -> Strided<'_, T> {
        Strided::scalar(self)
    }
}

macro_rules! impl_assign_source {
    ($($source:ty $(where $backend:ident)?),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<S: Shape, T: Element $(, $backend: Host)?> $crate::tensor::AssignSource<T> for $source {
            type Shape = S;

            #[inline(always)]
            fn elements(&self) -> Strided<'_, T> {
                self.read()
            }
        }
    )*};
}
#[cfg(feature = "std")]
pub(super) use impl_assign_source;
impl_assign_source!(Tensor<S, T, B> where B, &Tensor<S, T, B> where B);

/// Implements the traits that a view does not get through `Deref`.
macro_rules! impl_view_traits {
    ($view:ident, $storage:ty) => {
        impl_assign_source!($view<'_, S, T>, &$view<'_, S, T>);

        impl<S: Shape, T: Element> fmt::Debug for $view<'_, S, T> {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                fmt::Debug::fmt(&self.0, f)
            }
        }

        impl<S: Shape, T: Element> fmt::Display for $view<'_, S, T> {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                fmt::Display::fmt(&self.0, f)
            }
        }

        impl<'a, S: Shape, T: Element, Other> PartialEq<Other> for $view<'a, S, T>
        where
            Tensor<S, T, $storage>: PartialEq<Other>,
        {
            fn eq(&self, other: &Other) -> bool {
                self.0 == *other
            }
        }

        impl<S: Shape, T: Element, B: Host> PartialEq<$view<'_, S, T>> for Tensor<S, T, B> {
            fn eq(&self, view: &$view<'_, S, T>) -> bool {
                *self == view.0
            }
        }
    };
}
#[cfg(feature = "std")]
pub(super) use impl_view_traits;
impl_view_traits!(TensorViewMut, BorrowedMut<'a>);

impl<S: Shape, T: Element, B: HostMut> Tensor<S, T, B> {
    /// Borrows the elements mutably. A heap tensor that is shared or broadcast is copied first.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let mut x = tensor![1, 2, 3];
    /// x.view_mut().slice::<Axis<0>>(1, Size::<2>).fill(0);
    /// assert_eq!(x, [1, 0, 0]);
    /// ```
    #[inline]
    pub fn view_mut(&mut self) -> TensorViewMut<'_, S, T> {
        let table = self.1;
        TensorViewMut(Tensor(Exclusive::new(self.write()), table))
    }

    /// Overwrites every element with one value.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let mut x = tensor![1, 2];
    /// x.fill(7);
    /// assert_eq!(x, [7, 7]);
    /// ```
    #[doc(alias = "fill_")]
    #[inline]
    pub fn fill(&mut self, value: T) {
        self.overwrite(Strided::scalar(&value));
    }

    /// Overwrites every element from `source`, which broadcasts.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let mut x = tensor![[0, 0], [0, 0]];
    /// x.assign(tensor![1, 2]);
    /// assert_eq!(x, [[1, 2], [1, 2]]);
    /// ```
    ///
    /// # Panics
    ///
    /// If a run-time dim has different sizes on the two sides.
    #[doc(alias = "copy_")]
    #[inline]
    #[track_caller]
    pub fn assign<R: Shape + BroadcastsInto<S, op::assign>>(
        &mut self,
        source: impl AssignSource<T, Shape = R>,
    ) {
        self.overwrite(self.check_source("assign", &source));
    }

    #[inline(always)]
    fn overwrite(&mut self, source: Strided<T>) {
        // SAFETY: `copy` writes only initialised values.
        cpu::copy::<B::Mode<S>, T>(unsafe { self.write().into_uninit() }, source);
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn update_from(
        &mut self,
        name: &str,
        op: impl Map<T, T, Out = T>,
        source: &impl AssignSource<T>,
    ) {
        let source = self.check_source(name, source);
        cpu::update::<B::Mode<S>, T, T, _>(&op, self.write(), source);
    }

    #[inline(always)]
    #[track_caller]
    fn check_source<'s, R: AssignSource<T>>(&self, op: &str, source: &'s R) -> Strided<'s, T> {
        let elements = source.elements();
        if const { !R::Shape::IS_STATIC } {
            or_raise(checks::broadcast(
                op,
                self.named(),
                NamedSizes {
                    sizes: elements.sizes(),
                    dims: R::Shape::DIMS,
                },
            ));
        }
        elements
    }
}
