//! Propagates an error out of a kernel that cannot return one: a failed allocation, or an integer
//! division by zero.

use crate::error::ShapeError;
#[cfg(feature = "std")]
use std::{cell::Cell, panic};

#[cfg(feature = "std")]
thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
}

#[cfg(feature = "cuda")]
pub(crate) fn is_catching() -> bool {
    IS_CATCHING.get()
}

/// Unwinds silently to the enclosing `catch`. Without one, it panics with the error's message.
#[cold]
#[inline(never)]
#[track_caller]
pub(crate) fn throw(error: ShapeError) -> ! {
    #[cfg(all(feature = "std", panic = "unwind"))]
    if IS_CATCHING.get() {
        panic::resume_unwind(Box::new(error));
    }
    error.raise()
}

/// Returns the error that `body` throws. Any other panic propagates.
#[cfg(feature = "std")]
#[inline]
pub(crate) fn catch<R>(body: impl FnOnce() -> R) -> Result<R, ShapeError> {
    let was_catching = IS_CATCHING.replace(true);
    let result = panic::catch_unwind(panic::AssertUnwindSafe(body));
    IS_CATCHING.set(was_catching);
    result.map_err(extract_error)
}

#[cfg(feature = "std")]
#[cold]
fn extract_error(payload: Box<dyn std::any::Any + Send>) -> ShapeError {
    *payload
        .downcast()
        .unwrap_or_else(|other| panic::resume_unwind(other))
}

/// Continues, on this thread, the unwinding that began on a worker.
#[cfg(feature = "std")]
#[cold]
pub(crate) fn rethrow(payload: Box<dyn std::any::Any + Send>) -> ! {
    throw(extract_error(payload))
}
