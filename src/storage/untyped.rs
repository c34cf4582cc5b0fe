//! Buffers whose element type is a value. Compiled graphs hold and pass these.

use super::{Memory, PackedWeightCache, Strided};
use crate::element::{Element, ElementType, Input, with_dtype};
use crate::layout::Layout;
use std::ptr::NonNull;

/// A `Buffer` of `element`s that owns its memory.
#[derive(Clone)]
pub struct UntypedBuffer {
    layout: Layout,
    memory: Memory,
    base: NonNull<u8>,
    element: &'static ElementType,
    /// If not, `base` is an address on a GPU, and is never dereferenced.
    is_on_host: bool,
}

// SAFETY: every element type is `Send` and `Sync`, and this only reads them.
unsafe impl Send for UntypedBuffer {}
// SAFETY: as above.
unsafe impl Sync for UntypedBuffer {}

impl UntypedBuffer {
    /// # Safety
    ///
    /// The parts must uphold the invariant of `Buffer`, for that element type, in the memory that `is_on_host` says.
    #[inline]
    pub(crate) unsafe fn from_parts(
        memory: Memory,
        base: NonNull<u8>,
        layout: Layout,
        element: &'static ElementType,
        is_on_host: bool,
    ) -> Self {
        Self {
            layout,
            memory,
            base,
            element,
            is_on_host,
        }
    }

    pub(crate) fn scalar<T: Input>(value: T) -> Self {
        let (memory, base) = Memory::allocate::<T>(1);
        // SAFETY: the memory is new, and has the capacity for one `T`.
        unsafe { base.write(value) };
        Self {
            layout: Layout::SCALAR,
            memory,
            base: base.cast(),
            element: ElementType::of::<T>(),
            is_on_host: true,
        }
    }

    #[inline]
    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    pub(crate) fn element(&self) -> &'static ElementType {
        self.element
    }

    /// The base address for the offsets of the layout.
    #[inline]
    pub(crate) fn base(&self) -> *mut u8 {
        self.base.as_ptr()
    }

    pub(crate) fn memory(&self) -> &Memory {
        &self.memory
    }

    pub(crate) fn is_on_host(&self) -> bool {
        self.is_on_host
    }

    /// The address of the element whose indices are all 0.
    pub(crate) fn as_ptr(&self) -> *mut u8 {
        self.base()
            .wrapping_add(self.layout.offset() * self.element.size)
    }

    /// Whether its elements may be written in place, in row-major order.
    #[cfg(feature = "cuda")]
    pub(crate) fn is_writable(&mut self) -> bool {
        self.layout.is_contiguous() && self.memory.acquire_exclusive()
    }

    pub(crate) fn packed_cache(&self) -> &PackedWeightCache {
        self.memory.packed_cache()
    }

    /// # Safety
    ///
    /// The layout must reach only offsets that this one does.
    #[inline]
    pub(crate) unsafe fn with_layout(&self, layout: Layout) -> Self {
        Self {
            layout,
            memory: self.memory.clone(),
            ..*self
        }
    }

    /// `None` unless `T` is the element type, and the elements are on the host.
    pub(crate) fn read<T: Element>(&self) -> Option<Strided<'_, T>> {
        // SAFETY: the layout reaches initialised elements of this type, which are not written while shared.
        (self.is_on_host && self.element == ElementType::of::<T>())
            .then(|| unsafe { Strided::from_raw(self.base.as_ptr().cast(), &self.layout) })
    }

    #[inline]
    pub(crate) fn into_parts(self) -> (Memory, NonNull<u8>, Layout) {
        (self.memory, self.base, self.layout)
    }

    /// The elements, if they are contiguous and of a built-in type.
    pub(crate) fn as_bytes(&self) -> Option<&[u8]> {
        // SAFETY: a built-in type has no padding, and the elements are not written while shared.
        (self.is_on_host && self.element.dtype.is_some() && self.layout.is_contiguous()).then(
            || unsafe {
                std::slice::from_raw_parts(self.as_ptr(), self.layout.len() * self.element.size)
            },
        )
    }

    /// Formats the element, if there is exactly one and its type is built in.
    pub(crate) fn format_scalar(&self) -> Option<String> {
        let dtype = self.element.dtype.filter(|_| self.layout.len() == 1)?;
        with_dtype!(dtype, T => Some(format!("{:?}", self.read::<T>()?.as_slice()?[0])))
    }
}
