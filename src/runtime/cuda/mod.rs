//! The executor for NVIDIA GPUs.
//!
//! `lower` picks the passes, `steps` has `codegen` write the CUDA C of each node, `program` compiles and loads that, and
//! `execute` queues it. Only `driver`, `nvrtc` and `blas` call NVIDIA's libraries.

mod blas;
mod codegen;
mod driver;
mod einsum;
mod execute;
mod kernel_cache;
mod lower;
mod memory;
mod nvrtc;
mod program;
mod status;
mod steps;

pub(crate) use driver::Gpu;
pub(super) use execute::run;
pub(super) use lower::lower;
pub(crate) use memory::{download, upload};
pub(super) use program::Program;
pub(crate) use status::wait_for_thread;
pub(super) use steps::Action;

use crate::error::{ErrorKind, ShapeError};

type Result<T, E = ShapeError> = std::result::Result<T, E>;

#[cold]
fn make_error(message: std::fmt::Arguments) -> ShapeError {
    ShapeError::with_kind(ErrorKind::Device, format_args!("cuda: {message}"))
}
