//! Heap buffers whose element type is a value, as compiled functions take and return them.

use super::buffer::Buffer;
use crate::element::{Element, ElementType};
use crate::layout::Layout;
use crate::storage::{Memory, UntypedBuffer};

impl UntypedBuffer {
    pub(crate) fn new<T: Element>(buffer: &Buffer<T>) -> Self {
        let Buffer {
            layout,
            memory,
            base,
        } = buffer.clone();
        let memory = memory.expect("a clone owns its elements");
        // SAFETY: these are the parts of a `Buffer<T>`.
        unsafe { Self::from_parts(memory, base.cast(), layout, ElementType::of::<T>(), true) }
    }

    #[inline]
    pub(crate) fn check_type(&self, element: &ElementType, is_on_host: bool) {
        assert!(
            self.element() == element && self.is_on_host() == is_on_host,
            "`Module::visit` and `Module::convert` yielded tensors of different element types"
        );
    }

    /// Panics unless `T` is the element type, and the elements are on the host.
    #[inline]
    pub(crate) fn typed<T: Element>(self) -> Buffer<T> {
        self.check_type(ElementType::of::<T>(), true);
        let (memory, base, layout) = self.into_parts();
        Buffer {
            layout,
            memory: Some(memory),
            base: base.cast(),
        }
    }
}

/// The data of a tensor on a `Device`, with its element type erased.
pub trait AnyBuffer: Send + Sync {
    fn layout(&self) -> &Layout;

    fn element(&self) -> &'static ElementType;

    fn to_untyped(&self) -> UntypedBuffer;

    /// The address of the element whose indices are all 0.
    fn as_ptr(&self) -> *mut u8;

    /// `as_ptr` for writing. It first copies the elements unless they are contiguous and
    /// exclusively owned.
    fn as_mut_ptr(&mut self) -> *mut u8;

    /// `None` if the elements are borrowed.
    fn memory(&self) -> Option<&Memory>;

    fn replace(&mut self, replacement: UntypedBuffer);

    #[cfg(feature = "onnx")]
    fn to_contiguous(&self) -> UntypedBuffer;
}

impl<T: Element> AnyBuffer for Buffer<T> {
    #[inline]
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn element(&self) -> &'static ElementType {
        ElementType::of::<T>()
    }

    fn to_untyped(&self) -> UntypedBuffer {
        UntypedBuffer::new(self)
    }

    fn as_ptr(&self) -> *mut u8 {
        self.base.as_ptr().wrapping_add(self.layout.offset()).cast()
    }

    fn as_mut_ptr(&mut self) -> *mut u8 {
        self.write_slice().as_mut_ptr().cast()
    }

    fn memory(&self) -> Option<&Memory> {
        self.memory.as_ref()
    }

    fn replace(&mut self, replacement: UntypedBuffer) {
        *self = replacement.typed();
    }

    #[cfg(feature = "onnx")]
    fn to_contiguous(&self) -> UntypedBuffer {
        UntypedBuffer::new(&self.contiguous())
    }
}
