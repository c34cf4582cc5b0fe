//! The `Cuda` backend: tensors on a GPU, whose eager ops are plans of one node.

mod backend;
mod buffer;
mod eager;

use crate::backend::Heap;
use crate::element::Element;
use crate::error::ShapeError;
use crate::module::Module;
use crate::runtime::cuda::{Gpu, wait_for_thread};
use crate::shape::Shape;
use crate::tensor::Tensor;
use std::fmt;

/// The backend of tensors on an NVIDIA GPU. [`to`](Module::to) moves tensors and modules there and back.
///
/// An op only queues its work. Reading a result waits for it, and reports an invalid value such as a bad index.
///
/// ```no_run
/// # use shapewise::prelude::*;
/// let x = tensor![1.0, 2.0].to::<Cuda>();
/// assert_eq!((&x * &x).sum_all().item(), 5.0);
/// let double = compile(|x: &Tensor<shape![2], f32, Graph>| x * 2.0).on::<Cuda>();
/// assert_eq!(double.run(&x).to::<Heap>(), [2.0, 4.0]);
/// ```
#[derive(Clone, Copy, Debug)]
#[doc(alias = "gpu")]
pub struct Cuda;

impl Cuda {
    /// Opens the GPU, and returns its name. The error says what is missing, so a program can report it and use
    /// [`Heap`]. Otherwise the first op opens it, and panics with that error.
    ///
    /// ```
    /// match shapewise::Cuda::open() {
    ///     Ok(name) => println!("running on {name}"),
    ///     Err(error) => assert_eq!(error.kind(), shapewise::ErrorKind::Device),
    /// }
    /// ```
    #[doc(alias = "is_available")]
    pub fn open() -> Result<&'static str, ShapeError> {
        Ok(&Gpu::get()?.name)
    }

    /// Waits for all queued work, and returns the first error in that of this thread that no read has reported.
    pub fn synchronize() -> Result<(), ShapeError> {
        wait_for_thread().map_err(|failure| failure.error)
    }

    /// Drops the plans of eager ops, and returns to the driver the device memory that is retained for reuse.
    #[doc(alias = "empty_cache")]
    pub fn clear_caches() -> Result<(), ShapeError> {
        eager::clear_plans();
        Gpu::get()?.trim_pool()
    }
}

impl<S: Shape, T: Element> Tensor<S, T, Cuda> {
    /// Waits for the elements, and copies them to the host in row-major order.
    #[track_caller]
    pub fn to_vec(&self) -> Vec<T> {
        self.to::<Heap>().to_vec()
    }
}

/// Waits for the elements, and prints them as on the host.
impl<S: Shape, T: Element> fmt::Display for Tensor<S, T, Cuda> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(&self.to::<Heap>(), f)
    }
}
