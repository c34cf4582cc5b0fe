//! Storage that borrows its elements exclusively.

use super::traits::{Host, HostMut, Sealed, Storage};
use crate::element::Element;
use crate::layout::{Layout, Sizes, View};
use crate::shape::Shape;
use crate::storage::{Strided, StridedMut};
use core::marker::PhantomData;

/// The storage of a [`TensorViewMut`](crate::TensorViewMut). It is not a backend, so it has no
/// broadcast.
#[derive(Debug)]
pub struct BorrowedMut<'a>(PhantomData<&'a mut ()>);

/// A `StridedMut<'a, T>` that owns its layout. It has the same invariant.
pub struct Exclusive<'a, T> {
    base: *mut T,
    layout: Layout,
    borrow: PhantomData<&'a mut ()>,
}

// SAFETY: it is equivalent to a `&mut [T]`.
unsafe impl<T: Element> Send for Exclusive<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Element> Sync for Exclusive<'_, T> {}

impl<'a, T> Exclusive<'a, T> {
    #[inline(always)]
    pub(crate) fn new(elements: StridedMut<'a, T>) -> Self {
        Self {
            base: elements.base(),
            layout: *elements.layout(),
            borrow: PhantomData,
        }
    }

    /// # Safety
    ///
    /// Each offset of the layout must occur once, and be an element that is borrowed exclusively
    /// for `'a`.
    #[cfg(any(feature = "ndarray", feature = "nalgebra"))]
    pub(crate) unsafe fn from_raw(base: *mut T, layout: Layout) -> Self {
        Self {
            base,
            layout,
            borrow: PhantomData,
        }
    }

    /// Panics if the layout overlaps, or reaches outside the slice.
    #[inline]
    pub(crate) fn of_slice(elements: &'a mut [T], layout: Layout) -> Self {
        Self {
            base: StridedMut::new(elements, &layout).base(),
            layout,
            borrow: PhantomData,
        }
    }

    /// Applies a view if it is valid and needs no copy, and returns whether it did.
    #[inline(always)]
    pub(crate) fn reindex(&mut self, view: &View) -> bool {
        // Only a broadcast can make two indices share an element.
        let layout = self
            .layout
            .view(view)
            .filter(|_| !matches!(view, View::Broadcast { .. }));
        layout.map(|layout| self.layout = layout).is_some()
    }

    /// # Safety
    ///
    /// No element may be used through both `self` and the result.
    #[inline(always)]
    pub(crate) unsafe fn duplicate(&self) -> Self {
        Self { ..*self }
    }
}

impl Sealed for BorrowedMut<'_> {}

impl<'a> Storage for BorrowedMut<'a> {
    type Data<S: Shape, T: Element> = Exclusive<'a, T>;

    #[inline(always)]
    fn sizes<S: Shape, T: Element>(data: &Self::Data<S, T>) -> &Sizes {
        data.layout.sizes()
    }

    fn try_read<S: Shape, T: Element>(data: &Self::Data<S, T>) -> Option<Strided<'_, T>> {
        Some(Self::read::<S, T>(data))
    }
}

#[diagnostic::do_not_recommend]
impl Host for BorrowedMut<'_> {
    #[cfg(feature = "std")]
    type Mode<S: Shape> = crate::cpu::OnHeap;
    #[cfg(not(feature = "std"))]
    type Mode<S: Shape> = super::inline::OnStack<S>;

    #[inline(always)]
    fn read<S: Shape, T: Element>(data: &Self::Data<S, T>) -> Strided<'_, T> {
        // SAFETY: the offsets of the layout are initialised elements, and none is written while
        // `data` is borrowed.
        unsafe { Strided::from_raw(data.base, &data.layout) }
    }
}

impl HostMut for BorrowedMut<'_> {
    #[inline(always)]
    fn write<S: Shape, T: Element>(data: &mut Self::Data<S, T>) -> StridedMut<'_, T> {
        // SAFETY: the offsets of the layout are distinct elements, and `data` is borrowed
        // exclusively.
        unsafe { StridedMut::from_raw(data.base, &data.layout) }
    }
}
