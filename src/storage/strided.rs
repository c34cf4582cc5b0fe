//! Borrowed elements with a strided layout.
//!
//! These types hold pointers instead of slices, because the gaps between the elements may belong to
//! another borrow. Every kernel relies on their invariants:
//!
//! 1. For `'a`, `base.add(offset)` is an initialised element for every offset of the layout.
//! 2. No other reference writes those elements.
//! 3. For `StridedMut`, no other reference reads them either, and no offset occurs twice.

use crate::layout::{Layout, Offsets, Plan, Sizes, View};
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ops::Range;

/// Shared access to elements.
#[repr(C)]
pub struct Strided<'a, T> {
    base: *const T,
    layout: &'a Layout,
    borrow: PhantomData<&'a T>,
}

impl<T> Clone for Strided<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<T> Copy for Strided<'_, T> {}
// SAFETY: a `Strided` gives only shared access to its elements, like `&[T]`.
unsafe impl<T: Sync> Send for Strided<'_, T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for Strided<'_, T> {}

impl Strided<'static, ()> {
    /// The placeholder for an operand that an op does not use.
    pub(crate) const UNUSED: Self = Self::scalar(&());
}

impl<'a, T> Strided<'a, T> {
    /// # Safety
    ///
    /// The module's invariant must hold.
    #[inline(always)]
    pub(crate) const unsafe fn from_raw(base: *const T, layout: &'a Layout) -> Self {
        Self {
            base,
            layout,
            borrow: PhantomData,
        }
    }

    #[inline(always)]
    pub(crate) const fn new(elements: &'a [T], layout: &'a Layout) -> Self {
        assert!(layout.min_buffer_len() <= elements.len());
        // SAFETY: every offset lies in the borrowed slice.
        unsafe { Self::from_raw(elements.as_ptr(), layout) }
    }

    #[inline(always)]
    pub(crate) const fn scalar(element: &'a T) -> Self {
        // SAFETY: the only offset is 0.
        unsafe { Self::from_raw(element, &Layout::SCALAR) }
    }

    #[inline(always)]
    pub(crate) fn layout(self) -> &'a Layout {
        self.layout
    }

    #[inline(always)]
    pub(crate) fn sizes(self) -> &'a Sizes {
        self.layout.sizes()
    }

    #[inline(always)]
    pub(crate) fn base(self) -> *const T {
        self.base
    }

    /// The same address and layout, without access to the elements.
    #[cfg(feature = "std")]
    #[inline(always)]
    pub(crate) fn untyped(self) -> Strided<'a, ()> {
        Strided {
            base: self.base.cast(),
            layout: self.layout,
            borrow: PhantomData,
        }
    }

    /// The address of the element whose indices are all 0.
    #[inline(always)]
    pub(crate) fn first(self) -> *const T {
        self.base.wrapping_add(self.layout.offset())
    }

    /// # Safety
    ///
    /// `offset`, relative to the first element, must address an element of the layout.
    #[inline(always)]
    pub(crate) unsafe fn at(self, offset: isize) -> &'a T {
        // SAFETY: invariant 1.
        unsafe { &*self.first().offset(offset) }
    }

    #[inline(always)]
    pub(crate) fn get(self, index: &[usize]) -> Option<&'a T> {
        // SAFETY: `locate` gives only offsets of the layout.
        self.layout
            .locate(index)
            .map(|offset| unsafe { &*self.base.add(offset) })
    }

    #[inline(always)]
    pub(crate) fn as_slice(self) -> Option<&'a [T]> {
        // SAFETY: a contiguous layout has exactly these offsets, and an empty one has offset 0.
        self.layout
            .is_contiguous()
            .then(|| unsafe { core::slice::from_raw_parts(self.first(), self.layout.len()) })
    }

    #[inline]
    pub(crate) fn iter(self) -> Iter<'a, T> {
        Iter {
            // SAFETY: invariant 1.
            addresses: unsafe { Addresses::new(self.first().cast_mut(), self.layout) },
            borrow: PhantomData,
        }
    }

    /// Calls `f` with `view` of these elements. Returns `None` if `view` is invalid or needs a
    /// copy.
    #[inline(always)]
    pub(crate) fn with_view<R>(self, view: &View, f: impl FnOnce(Strided<T>) -> R) -> Option<R> {
        let layout = self.layout.view(view)?;
        // SAFETY: a derived layout reaches no new offsets.
        Some(f(unsafe { Strided::from_raw(self.base, &layout) }))
    }
}

/// Exclusive access to elements.
pub struct StridedMut<'a, T> {
    base: *mut T,
    layout: &'a Layout,
    borrow: PhantomData<&'a mut T>,
}

// SAFETY: a `StridedMut` has exclusive access to its elements, like `&mut [T]`.
unsafe impl<T: Send> Send for StridedMut<'_, T> {}

impl<'a, T> StridedMut<'a, T> {
    /// # Safety
    ///
    /// The module's invariant must hold.
    #[inline(always)]
    pub(crate) unsafe fn from_raw(base: *mut T, layout: &'a Layout) -> Self {
        Self {
            base,
            layout,
            borrow: PhantomData,
        }
    }

    #[inline(always)]
    pub(crate) fn new(elements: &'a mut [T], layout: &'a Layout) -> Self {
        assert!(layout.min_buffer_len() <= elements.len() && !layout.may_overlap());
        // SAFETY: the offsets are distinct, and lie in the borrowed slice.
        unsafe { Self::from_raw(elements.as_mut_ptr(), layout) }
    }

    #[inline(always)]
    pub(crate) fn layout(&self) -> &'a Layout {
        self.layout
    }

    #[inline(always)]
    pub(crate) fn base(&self) -> *mut T {
        self.base
    }

    #[inline(always)]
    pub(crate) fn first(&self) -> *mut T {
        self.base.wrapping_add(self.layout.offset())
    }

    /// # Safety
    ///
    /// Only initialised values may be written through the result.
    #[inline(always)]
    pub(crate) unsafe fn into_uninit(self) -> StridedMut<'a, MaybeUninit<T>> {
        // SAFETY: the same elements, for the same lifetime.
        unsafe { StridedMut::from_raw(self.base.cast(), self.layout) }
    }

    #[inline(always)]
    pub(crate) fn get(self, index: &[usize]) -> Option<&'a mut T> {
        // SAFETY: `locate` returns only offsets of the layout, and `self` is consumed.
        self.layout
            .locate(index)
            .map(|offset| unsafe { &mut *self.base.add(offset) })
    }

    #[inline(always)]
    pub(crate) fn into_slice(self) -> Option<&'a mut [T]> {
        // SAFETY: a contiguous layout has exactly these offsets, and `self` is consumed.
        self.layout
            .is_contiguous()
            .then(|| unsafe { core::slice::from_raw_parts_mut(self.first(), self.layout.len()) })
    }

    #[inline]
    pub(crate) fn iter_mut(self) -> IterMut<'a, T> {
        IterMut {
            // SAFETY: invariant 1.
            addresses: unsafe { Addresses::new(self.first(), self.layout) },
            borrow: PhantomData,
        }
    }
}

/// The address of each element, in logical order.
enum Addresses<T> {
    Contiguous(*mut T, Range<usize>),
    Strided(*mut T, Offsets<1>),
}

impl<T> Addresses<T> {
    /// # Safety
    ///
    /// `first` must be the first element of `layout`, and every element must be initialised, because
    /// the iterators dereference the addresses.
    #[inline]
    unsafe fn new(first: *mut T, layout: &Layout) -> Self {
        match layout.is_contiguous() {
            true => Self::Contiguous(first, 0..layout.len()),
            false => Self::Strided(
                first,
                Offsets::new(Plan::in_order(layout.steps()), 0..layout.len()),
            ),
        }
    }
}

macro_rules! iterators {
    ($($(#[$doc:meta])* $name:ident: $item:ty, $send_bound:ident, |$address:ident| $borrow:expr;)*) => {$(
        $(#[$doc])*
        pub struct $name<'a, T> {
            addresses: Addresses<T>,
            borrow: PhantomData<$item>,
        }

        // SAFETY: the iterator is equivalent to the references that it yields.
        unsafe impl<T: $send_bound> Send for $name<'_, T> {}
        // SAFETY: a shared reference to the iterator reaches elements only by cloning an `Iter`.
        unsafe impl<T: Sync> Sync for $name<'_, T> {}

        impl<'a, T> Iterator for $name<'a, T> {
            type Item = $item;

            #[inline]
            fn next(&mut self) -> Option<$item> {
                // SAFETY: the module's invariants hold, and each element is yielded once.
                unsafe {
                    let $address = match &mut self.addresses {
                        Addresses::Contiguous(first, range) => first.add(range.next()?),
                        Addresses::Strided(first, offsets) => first.offset(offsets.next()?[0]),
                    };
                    Some($borrow)
                }
            }

            #[inline]
            fn size_hint(&self) -> (usize, Option<usize>) {
                match &self.addresses {
                    Addresses::Contiguous(_, range) => range.size_hint(),
                    Addresses::Strided(_, offsets) => offsets.size_hint(),
                }
            }

            #[inline]
            fn fold<B, F: FnMut(B, $item) -> B>(self, initial: B, mut f: F) -> B {
                // SAFETY: as in `next`.
                unsafe {
                    let mut step = |accumulator, $address: *mut T| f(accumulator, $borrow);
                    match self.addresses {
                        Addresses::Contiguous(first, range) => range.fold(initial, |accumulator, index| step(accumulator, first.add(index))),
                        Addresses::Strided(first, offsets) => offsets.fold(initial, |accumulator, [offset]| step(accumulator, first.offset(offset))),
                    }
                }
            }
        }

        impl<T> ExactSizeIterator for $name<'_, T> {}
    )*};
}

iterators! {
    /// The elements of a tensor, in row-major order.
    Iter: &'a T, Sync, |address| &*address;
    /// The elements of a tensor to write to, in row-major order.
    IterMut: &'a mut T, Send, |address| &mut *address;
}

impl<T> Clone for Iter<'_, T> {
    fn clone(&self) -> Self {
        let addresses = match &self.addresses {
            Addresses::Contiguous(first, range) => Addresses::Contiguous(*first, range.clone()),
            Addresses::Strided(first, offsets) => Addresses::Strided(*first, offsets.clone()),
        };
        Self {
            addresses,
            borrow: PhantomData,
        }
    }
}
