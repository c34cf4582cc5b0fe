//! The types that can be loaded from a file, and those that can be saved to one.

use crate::backend::{Backend, Host};
use crate::element::{DType, Primitive, with_dtype};
use crate::encoding::encode;
use crate::error::ShapeError;
use crate::layout::Sizes;
use crate::shape::Shape;
use crate::tensor::{AnyTensor, Tensor, TensorView, TensorViewMut, check_shape};
use std::io::{self, Write};

/// A type that an array can be read into: a [`Tensor`] of a built-in type, or an [`AnyTensor`].
#[diagnostic::on_unimplemented(
    message = "an array cannot be read into `{Self}`",
    label = "use a `Tensor` of a built-in element type, or an `AnyTensor`"
)]
pub trait Load: sealed::Load {}

/// A type that can be written as an array: a tensor or a view of a built-in type, or an [`AnyTensor`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be written as an array",
    label = "use a tensor or a view of a built-in element type, or an `AnyTensor`"
)]
pub trait Save: sealed::Save {}

impl<X: sealed::Load> Load for X {}
impl<X: sealed::Save> Save for X {}

mod sealed {
    use super::*;

    pub trait Load: Sized {
        const DTYPE: Option<DType>;
        fn check_sizes(sizes: &Sizes) -> Result<(), ShapeError>;
        /// Casts the elements, if they are of another type.
        fn convert(array: AnyTensor) -> Result<Self, ShapeError>;
    }

    pub trait Save {
        fn describe(&self) -> (DType, Sizes);
        fn encode(&self, out: &mut dyn Write) -> io::Result<()>;
    }
}

impl<S: Shape, T: Primitive, B: Backend> sealed::Load for Tensor<S, T, B> {
    const DTYPE: Option<DType> = T::DTYPE;

    fn check_sizes(sizes: &Sizes) -> Result<(), ShapeError> {
        check_shape(S::DIMS, sizes)
    }

    fn convert(array: AnyTensor) -> Result<Self, ShapeError> {
        array.cast::<T>().into_backend()
    }
}

impl sealed::Load for AnyTensor {
    const DTYPE: Option<DType> = None;

    fn check_sizes(_: &Sizes) -> Result<(), ShapeError> {
        Ok(())
    }

    fn convert(array: AnyTensor) -> Result<Self, ShapeError> {
        Ok(array)
    }
}

macro_rules! impl_save {
    ($([$($host:ident)?] $tensor:ty;)*) => {$(
        impl<S: Shape, T: Primitive, $($host: Host)?> sealed::Save for $tensor {
            fn describe(&self) -> (DType, Sizes) {
                (DType::of::<T>(), self.sizes())
            }

            fn encode(&self, out: &mut dyn Write) -> io::Result<()> {
                encode(self.read(), out)
            }
        }
    )*};
}

impl_save! {
    [B] Tensor<S, T, B>;
    [] TensorView<'_, S, T>;
    [] TensorViewMut<'_, S, T>;
}

impl sealed::Save for AnyTensor {
    fn describe(&self) -> (DType, Sizes) {
        (self.dtype(), self.sizes())
    }

    #[inline]
    fn encode(&self, out: &mut dyn Write) -> io::Result<()> {
        with_dtype!(self.dtype(), T => encode(self.read::<T>(), out))
    }
}
