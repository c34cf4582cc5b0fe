//! The first GPU of the process, and the one stream on which all work is queued.

use super::{Result, make_error};
use crate::error::{ErrorKind, ShapeError};
use crate::storage::cache::lock;
use cudarc::driver::{DriverError, result as driver, sys};
use std::ffi::{CString, c_void};
use std::sync::{Mutex, MutexGuard, OnceLock};

/// An address in device memory.
pub(super) type Address = u64;

pub(crate) struct Gpu {
    pub name: String,
    /// The compute capability, such as 90.
    pub(super) architecture: i32,
    context: sys::CUcontext,
    pool: sys::CUmemoryPool,
    /// The lock keeps other threads' work out of a graph capture.
    stream: Mutex<sys::CUstream>,
}

/// Exclusive use of the stream. Dropping device memory takes this lock, so none may be dropped while it is held.
pub(super) struct Stream<'a>(MutexGuard<'a, sys::CUstream>);

/// A kernel of a module that is never unloaded.
#[derive(Clone, Copy)]
pub(super) struct Function(sys::CUfunction);

pub(super) struct Graph(sys::CUgraphExec);

/// Implements `Send` and `Sync` for wrappers of NVIDIA's handles.
macro_rules! impl_thread_safe {
    ($($handle:ty),*) => {$(
        // SAFETY: any thread may use a handle, and those that are not immutable are used under the stream's lock.
        unsafe impl Send for $handle {}
        // SAFETY: as above.
        unsafe impl Sync for $handle {}
    )*};
}
pub(super) use impl_thread_safe;

impl_thread_safe!(Gpu, Function, Graph);

#[cold]
fn describe_error(error: DriverError) -> ShapeError {
    let kind = match error.0 {
        sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => ErrorKind::OutOfMemory,
        _ => ErrorKind::Device,
    };
    let reason = error.error_string().unwrap_or_default().to_string_lossy();
    ShapeError::with_kind(
        kind,
        format_args!("cuda: the driver reports {:?}: {reason}", error.0),
    )
}

/// Fails with what to install, unless the driver and both libraries can be loaded.
fn check_libraries() -> Result<()> {
    // SAFETY: this loads NVIDIA's libraries, whose initialisers have no preconditions.
    let missing = unsafe {
        if !sys::is_culib_present() {
            return Err(make_error(format_args!(
                "libcuda was not found; install the NVIDIA driver"
            )));
        } else if !cudarc::nvrtc::sys::is_culib_present() {
            ("libnvrtc", "nvidia-cuda-nvrtc")
        } else if !cudarc::cublaslt::sys::is_culib_present() {
            ("libcublasLt", "nvidia-cublas")
        } else {
            return Ok(());
        }
    };
    Err(make_error(format_args!(
        "{} was not found; install the CUDA toolkit 12 or 13, or the Python package {}, and put the library's directory on LD_LIBRARY_PATH",
        missing.0, missing.1
    )))
}

impl Gpu {
    pub(crate) fn get() -> Result<&'static Self> {
        static GPU: OnceLock<Result<Gpu>> = OnceLock::new();
        GPU.get_or_init(|| check_libraries().and_then(|()| Self::open().map_err(describe_error)))
            .as_ref()
            .map_err(Clone::clone)
    }

    fn open() -> Result<Self, DriverError> {
        use sys::CUdevice_attribute::*;
        driver::init()?;
        let device = driver::device::get(0)?;
        // SAFETY: each handle has just come from the driver, and the threshold is the `u64` that it expects.
        unsafe {
            let context = driver::primary_ctx::retain(device)?;
            driver::ctx::set_current(context)?;
            let pool = driver::device::get_default_mem_pool(device)?;
            // By default each synchronisation returns the free memory to the system.
            let mut threshold = u64::MAX;
            driver::mem_pool::set_attribute(
                pool,
                sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                (&raw mut threshold).cast(),
            )?;
            let major = driver::device::get_attribute(
                device,
                CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            )?;
            let minor = driver::device::get_attribute(
                device,
                CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            )?;
            Ok(Self {
                name: driver::device::get_name(device)?,
                architecture: 10 * major + minor,
                context,
                pool,
                stream: Mutex::new(driver::stream::create(
                    driver::stream::StreamKind::NonBlocking,
                )?),
            })
        }
    }

    pub(super) fn lock(&self) -> Result<Stream<'_>> {
        // SAFETY: the context is never released.
        unsafe { driver::ctx::set_current(self.context) }.map_err(describe_error)?;
        Ok(Stream(lock(&self.stream)))
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        self.lock()?.synchronize()
    }

    /// Returns the pool's free memory to the driver.
    pub(crate) fn trim_pool(&self) -> Result<()> {
        self.synchronize()?;
        // SAFETY: the default pool is never destroyed.
        unsafe { driver::mem_pool::trim_to(self.pool, 0) }.map_err(describe_error)
    }
}

impl Stream<'_> {
    pub(super) fn as_raw(&self) -> sys::CUstream {
        *self.0
    }

    pub(super) fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is never destroyed.
        unsafe { driver::stream::synchronize(*self.0) }.map_err(describe_error)
    }

    pub(super) fn allocate(&self, bytes: usize) -> Result<Address> {
        // SAFETY: the stream is never destroyed.
        unsafe { driver::malloc_async(*self.0, bytes.max(1)) }.map_err(|error| match (describe_error(error), driver::mem_get_info()) {
            (error, Ok((free, total))) if error.kind() == ErrorKind::OutOfMemory => {
                ShapeError::with_kind(error.kind(), format_args!("cuda: cannot allocate {bytes} bytes: {free} of the device's {total} are free"))
            }
            (error, _) => error,
        })
    }

    /// # Safety
    ///
    /// The address must come from `allocate`, and no work that is queued later may use it.
    pub(super) unsafe fn free(&self, address: Address) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { driver::free_async(address, *self.0) }.map_err(describe_error)
    }

    /// # Safety
    ///
    /// Both ranges of `bytes` bytes must be allocated, and the source must be pageable memory, which the driver has
    /// staged when this returns.
    pub(super) unsafe fn upload(
        &self,
        target: Address,
        source: *const u8,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { sys::cuMemcpyHtoDAsync_v2(target, source.cast(), bytes, *self.0) }
            .result()
            .map_err(describe_error)
    }

    /// # Safety
    ///
    /// Both ranges of `bytes` bytes must be allocated, and must not overlap.
    pub(super) unsafe fn copy(&self, target: Address, source: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { driver::memcpy_dtod_async(target, source, bytes, *self.0) }.map_err(describe_error)
    }

    /// Waits for the copy.
    ///
    /// # Safety
    ///
    /// Both ranges of `bytes` bytes must be allocated, and the target must be writable.
    pub(super) unsafe fn download(
        &self,
        target: *mut u8,
        source: Address,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { sys::cuMemcpyDtoHAsync_v2(target.cast(), source, bytes, *self.0) }
            .result()
            .map_err(describe_error)?;
        self.synchronize()
    }

    /// # Safety
    ///
    /// `image` must be a cubin that NVRTC has written.
    pub(super) unsafe fn load_module(
        &self,
        image: &[u8],
        names: impl Iterator<Item = String>,
    ) -> Result<Vec<Function>> {
        // SAFETY: the caller's contract.
        let module =
            unsafe { driver::module::load_data(image.as_ptr().cast()) }.map_err(describe_error)?;
        names
            .map(|name| {
                let name = CString::new(name).expect("a kernel's name is an identifier");
                // SAFETY: the module is never unloaded.
                unsafe { driver::module::get_function(module, name) }
                    .map(Function)
                    .map_err(describe_error)
            })
            .collect()
    }

    /// # Safety
    ///
    /// Each parameter of the kernel must be 8 bytes wide, and `arguments` must be valid values for them.
    pub(super) unsafe fn launch(
        &self,
        function: Function,
        [block_count, thread_count]: [u32; 2],
        arguments: &mut [u64],
    ) -> Result<()> {
        let mut pointers = Vec::from_iter(
            arguments
                .iter_mut()
                .map(|argument| std::ptr::from_mut(argument).cast::<c_void>()),
        );
        // SAFETY: the caller's contract. The driver copies the arguments.
        unsafe {
            driver::launch_kernel(
                function.0,
                (block_count, 1, 1),
                (thread_count, 1, 1),
                0,
                *self.0,
                &mut pointers,
            )
        }
        .map_err(describe_error)
    }

    /// Records what `queue_work` queues, without running it.
    pub(super) fn capture(&self, queue_work: impl FnOnce() -> Result<()>) -> Result<Graph> {
        // SAFETY: the stream is never destroyed, and the graph is destroyed once, after its last use.
        unsafe {
            driver::stream::begin_capture(
                *self.0,
                sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED,
            )
            .map_err(describe_error)?;
            let outcome = queue_work();
            let graph = driver::stream::end_capture(*self.0).map_err(|error| {
                outcome
                    .clone()
                    .err()
                    .unwrap_or_else(|| describe_error(error))
            })?;
            let executable = outcome.and_then(|()| {
                driver::graph::instantiate(graph, std::mem::zeroed())
                    .map(Graph)
                    .map_err(describe_error)
            });
            driver::graph::destroy(graph).map_err(describe_error)?;
            executable
        }
    }

    /// # Safety
    ///
    /// The addresses that were captured must be valid for the same work now.
    pub(super) unsafe fn replay(&self, graph: &Graph) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { driver::graph::launch(graph.0, *self.0) }.map_err(describe_error)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: this owns the handle. The driver lets a launch that is in flight complete.
        _ = unsafe { driver::graph::exec_destroy(self.0) };
    }
}
