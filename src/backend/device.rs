//! The backends that own their elements, and on which compiled functions run.

use super::{AnyBuffer, Backend, Buffer, Heap, Readable};
use crate::element::Element;
use crate::shape::Shape;
use crate::storage::UntypedBuffer;

/// The executor of a plan, and so the memory of its buffers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Target {
    #[default]
    Cpu,
    #[cfg(feature = "cuda")]
    Cuda,
}

/// A backend that compiled functions run on: [`Heap`], or `Cuda`. Modules move between these with
/// [`to`](crate::Module::to).
///
/// ```
/// # use shapewise::prelude::*;
/// fn double<B: Device>(x: &Tensor<shape![2]>) -> Tensor<shape![2]> {
///     let double = compile(|x: &Tensor<shape![2], f32, Graph>| x * 2.0).on::<B>();
///     double.run(&x.to()).to()
/// }
/// assert_eq!(double::<Heap>(&tensor![1.0, 2.0]), [2.0, 4.0]);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a device",
    label = "use `Heap` or `Cuda`, or add the bound `{Self}: Device`"
)]
pub trait Device: Backend + Readable {
    #[doc(hidden)]
    const TARGET: Target;

    #[doc(hidden)]
    fn erase<S: Shape, T: Element>(data: &Self::Data<S, T>) -> &dyn AnyBuffer;

    #[doc(hidden)]
    fn erase_mut<S: Shape, T: Element>(data: &mut Self::Data<S, T>) -> &mut dyn AnyBuffer;

    /// Panics unless the buffer holds `T`s on this device.
    #[doc(hidden)]
    fn from_untyped<S: Shape, T: Element>(buffer: UntypedBuffer) -> Self::Data<S, T>;

    /// It throws the error of a transfer, as `from_buffer` does.
    #[doc(hidden)]
    fn to_buffer<S: Shape, T: Element>(data: &Self::Data<S, T>) -> Buffer<T>;
}

#[diagnostic::do_not_recommend]
impl Device for Heap {
    const TARGET: Target = Target::Cpu;

    #[inline(always)]
    fn erase<S: Shape, T: Element>(data: &Buffer<T>) -> &dyn AnyBuffer {
        data
    }

    #[inline(always)]
    fn erase_mut<S: Shape, T: Element>(data: &mut Buffer<T>) -> &mut dyn AnyBuffer {
        data
    }

    #[inline(always)]
    fn from_untyped<S: Shape, T: Element>(buffer: UntypedBuffer) -> Buffer<T> {
        buffer.typed()
    }

    #[inline]
    fn to_buffer<S: Shape, T: Element>(data: &Buffer<T>) -> Buffer<T> {
        data.clone()
    }
}
