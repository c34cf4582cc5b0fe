//! Device memory, and transfers to and from it.

use super::Result;
use super::driver::{Address, Gpu};
use super::status::Status;
use crate::layout::Layout;
use crate::runtime::RunError;
use crate::storage::cache::lock;
use crate::storage::{Memory, UntypedBuffer};
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

pub(super) struct DeviceMemory {
    pub address: Address,
    /// Set while its contents depend on steps that may have failed.
    pub status: Mutex<Option<Arc<Status>>>,
}

impl DeviceMemory {
    pub(super) fn new(bytes: usize) -> Result<Self> {
        let address = Gpu::get()?.lock()?.allocate(bytes)?;
        Ok(Self {
            address,
            status: Mutex::default(),
        })
    }

    /// The owner and the base address of a tensor's elements.
    pub(super) fn into_parts(self, bytes: usize) -> (Memory, NonNull<u8>) {
        let base = NonNull::new(self.address as *mut u8).expect("an allocation has an address");
        (Memory::with_owner(Arc::new(self), bytes, true), base)
    }

    pub(super) fn from_memory(memory: &Memory) -> &Self {
        memory.get_owner().expect("the tensor is on the GPU")
    }

    pub(super) fn get_status(&self) -> Option<Arc<Status>> {
        lock(&self.status).clone()
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        // SAFETY: this owns the allocation, and work is queued only while its buffers are alive.
        _ = Gpu::get().and_then(|gpu| unsafe { gpu.lock()?.free(self.address) });
    }
}

/// The layout from the lowest element of a buffer, the address of that element, and the bytes up to the end of the
/// highest. A transfer copies those, so a transpose or a broadcast stays one.
fn find_span(buffer: &UntypedBuffer) -> (Layout, *mut u8, usize) {
    let layout = buffer.layout().rebased();
    let size = buffer.element().size;
    (
        layout,
        buffer.as_ptr().wrapping_sub(layout.offset() * size),
        layout.min_buffer_len() * size,
    )
}

pub(crate) fn upload(source: &UntypedBuffer) -> Result<UntypedBuffer> {
    assert!(source.is_on_host());
    let (layout, first, bytes) = find_span(source);
    let target = DeviceMemory::new(bytes)?;
    // SAFETY: both spans have `bytes` bytes, and the library allocates no pinned memory.
    unsafe { Gpu::get()?.lock()?.upload(target.address, first, bytes) }?;
    let (memory, base) = target.into_parts(bytes);
    // SAFETY: the copy holds every element of the layout.
    Ok(unsafe { UntypedBuffer::from_parts(memory, base, layout, source.element(), false) })
}

/// Waits for the steps that compute the buffer, and returns the error of the first that has failed.
pub(crate) fn download(source: &UntypedBuffer) -> Result<UntypedBuffer, RunError> {
    if let Some(status) = DeviceMemory::from_memory(source.memory()).get_status() {
        status.wait()?;
    }
    let (layout, first, bytes) = find_span(source);
    let (memory, base) = Memory::allocate::<u8>(bytes);
    // SAFETY: both spans have `bytes` bytes, and the target is new.
    unsafe {
        Gpu::get()?
            .lock()?
            .download(base.as_ptr(), first as Address, bytes)
    }?;
    // SAFETY: the copy holds every element of the layout, and no step that wrote one has failed.
    Ok(unsafe { UntypedBuffer::from_parts(memory, base, layout, source.element(), true) })
}
