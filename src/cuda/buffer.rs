//! The data of a tensor on the GPU.

use super::eager;
use crate::backend::{AnyBuffer, Buffer};
use crate::element::{DType, Element, ElementType};
use crate::ir::Op;
use crate::layout::{Layout, View};
use crate::runtime::cuda::{download, upload};
use crate::shape::NamedSizes;
use crate::storage::{Memory, UntypedBuffer};
use crate::unwind::throw;

/// A shared, copy-on-write buffer in device memory.
#[derive(Clone)]
pub struct DeviceBuffer(pub(super) UntypedBuffer);

/// Whether a transfer would copy elements that are not in the layout.
fn has_gaps(layout: &Layout) -> bool {
    layout.rebased().min_buffer_len() > layout.len()
}

impl DeviceBuffer {
    #[track_caller]
    pub(super) fn from_host<T: Element>(buffer: &Buffer<T>) -> Self {
        Self::upload(&match has_gaps(buffer.layout()) {
            true => UntypedBuffer::new(&buffer.contiguous()),
            false => UntypedBuffer::new(buffer),
        })
    }

    #[track_caller]
    pub(super) fn upload(buffer: &UntypedBuffer) -> Self {
        match upload(buffer) {
            Ok(copy) => Self(copy),
            Err(error) => throw(error),
        }
    }

    #[track_caller]
    pub(super) fn download(&self) -> UntypedBuffer {
        let has_kernels = !matches!(
            self.element().dtype,
            None | Some(DType::Complex32 | DType::Complex64)
        );
        let source = if has_kernels && has_gaps(self.layout()) {
            &self.copy()
        } else {
            self
        };
        match download(&source.0) {
            Ok(copy) => copy,
            Err(failure) => failure.throw(),
        }
    }

    /// A row-major copy.
    #[track_caller]
    fn copy(&self) -> Self {
        let sizes = NamedSizes::unnamed(self.layout().sizes());
        eager::compute(Op::Copy, vec![(self.clone(), sizes.dims)], sizes.sizes)
    }

    #[track_caller]
    pub(super) fn contiguous(&self) -> Self {
        if self.layout().is_contiguous() {
            self.clone()
        } else {
            self.copy()
        }
    }

    #[track_caller]
    pub(super) fn view(&self, view: &View) -> Option<Self> {
        view.sizes(self.layout().sizes())?;
        // Only a reshape can need a copy.
        let source = if self.layout().view(view).is_some() {
            self
        } else {
            &self.copy()
        };
        // SAFETY: a view reaches no new offsets.
        Some(Self(unsafe {
            source.0.with_layout(source.layout().view(view)?)
        }))
    }
}

impl AnyBuffer for DeviceBuffer {
    fn layout(&self) -> &Layout {
        self.0.layout()
    }

    fn element(&self) -> &'static ElementType {
        self.0.element()
    }

    fn to_untyped(&self) -> UntypedBuffer {
        self.0.clone()
    }

    fn as_ptr(&self) -> *mut u8 {
        self.0.as_ptr()
    }

    fn as_mut_ptr(&mut self) -> *mut u8 {
        if !self.0.is_writable() {
            *self = self.copy();
        }
        self.as_ptr()
    }

    fn memory(&self) -> Option<&Memory> {
        Some(self.0.memory())
    }

    fn replace(&mut self, replacement: UntypedBuffer) {
        replacement.check_type(self.element(), false);
        self.0 = replacement;
    }

    #[cfg(feature = "onnx")]
    fn to_contiguous(&self) -> UntypedBuffer {
        self.contiguous().download()
    }
}
