//! Tensors whose rank and element type are known only at run time.

use super::access::are_all_pairs;
use super::checks;
use super::print::{write_debug, write_display};
use super::tensor::Tensor;
use super::unary::Cast;
use crate::backend::{Backend, Buffer};
use crate::cpu::OnHeap;
use crate::element::{DType, Primitive, with_dtype};
use crate::error::{ShapeError, shape_error};
use crate::layout::{Layout, Sizes};
use crate::shape::{DimInfo, NamedSizes, Shape};
use crate::storage::Strided;
use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// A heap tensor whose rank, sizes and element type are values. It has no ops: convert it with
/// `try_into`, which is the one check that data from outside needs. Neither conversion copies.
///
/// ```
/// # use shapewise::prelude::*;
/// dims! { Batch }
/// let any = AnyTensor::from_vec(&[2, 3], vec![0.0f32; 6])?;
/// let x: Tensor<shape![Batch, 3]> = any.clone().try_into()?;
/// assert_eq!(x.shape().0, Batch(2));
///
/// let error = Tensor::<shape![Batch, 4]>::try_from(any).unwrap_err();
/// assert_eq!(error.to_string(), "expected the shape [Batch, 4], but found [2, 3]");
/// # Ok::<(), ShapeError>(())
/// ```
#[derive(Clone)]
pub struct AnyTensor(Arc<dyn ErasedBuffer>);

/// A buffer of any built-in type.
trait ErasedBuffer: Any + Send + Sync {
    fn dtype(&self) -> DType;
    fn layout(&self) -> &Layout;
}

impl<T: Primitive> ErasedBuffer for Buffer<T> {
    fn dtype(&self) -> DType {
        DType::of::<T>()
    }

    fn layout(&self) -> &Layout {
        self.read().layout()
    }
}

impl AnyTensor {
    /// Takes ownership of elements that are in row-major order. There can be up to six axes.
    pub fn from_vec<T: Primitive>(shape: &[usize], elements: Vec<T>) -> Result<Self, ShapeError> {
        let layout = Layout::dense(&Sizes::checked("from_vec", shape)?);
        checks::check_element_count(
            "from_vec",
            elements.len(),
            NamedSizes::unnamed(layout.sizes()),
        )?;
        Ok(Self::new(Buffer::from_vec(elements, layout)))
    }

    pub(crate) fn new<T: Primitive>(buffer: Buffer<T>) -> Self {
        Self(Arc::new(buffer))
    }

    pub(crate) fn buffer<T: Primitive>(&self) -> Option<&Buffer<T>> {
        (&*self.0 as &dyn Any).downcast_ref()
    }

    /// Panics unless `T` is the element type.
    pub(crate) fn read<T: Primitive>(&self) -> Strided<'_, T> {
        self.buffer()
            .expect("`T` must be the tensor's dtype")
            .read()
    }

    /// The size of each axis.
    pub fn sizes(&self) -> Sizes {
        *self.0.layout().sizes()
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.0.dtype()
    }

    /// Copies the elements in row-major order, converted as by [`cast`](Self::cast).
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(AnyTensor::from(tensor![[1u8, 2], [3, 4]].t()).to_vec::<f32>(), [1.0, 3.0, 2.0, 4.0]);
    /// ```
    pub fn to_vec<U: Primitive>(&self) -> Vec<U> {
        OnHeap::to_vec(self.cast::<U>().read())
    }

    /// Converts each element, as [`Tensor::cast`] does.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let any = AnyTensor::from(tensor![1u8, 2]);
    /// let x: Tensor<shape![2]> = any.cast::<f32>().try_into()?;
    /// assert_eq!(x, [1.0, 2.0]);
    /// # Ok::<(), ShapeError>(())
    /// ```
    pub fn cast<U: Primitive>(&self) -> Self {
        if U::DTYPE == Some(self.dtype()) {
            return self.clone();
        }
        with_dtype!(self.dtype(), T => {
            let x = self.read::<T>();
            Self::new(Buffer::<U>::map(Cast(PhantomData), (x, Strided::UNUSED, Strided::UNUSED), x.sizes()))
        })
    }
}

impl<S: Shape, T: Primitive> From<Tensor<S, T>> for AnyTensor {
    fn from(tensor: Tensor<S, T>) -> Self {
        Self::new(tensor.0)
    }
}

impl<S: Shape, T: Primitive> TryFrom<AnyTensor> for Tensor<S, T> {
    type Error = ShapeError;

    fn try_from(any: AnyTensor) -> Result<Self, ShapeError> {
        any.into_backend()
    }
}

impl AnyTensor {
    pub(crate) fn into_backend<S: Shape, T: Primitive, B: Backend>(
        self,
    ) -> Result<Tensor<S, T, B>, ShapeError> {
        Ok(Tensor::from_data(B::from_buffer::<S, T>(
            self.try_get_buffer(S::DIMS)?,
        )))
    }

    /// Gives the elements of a vector another shape.
    #[cfg(feature = "serde")]
    pub(crate) fn with_shape(&self, shape: &[usize]) -> Result<Self, ShapeError> {
        let sizes = Sizes::checked("data", shape)?;
        checks::check_element_count("data", self.sizes().count(), NamedSizes::unnamed(&sizes))?;
        let view = crate::layout::View::Reshape(sizes);
        Ok(with_dtype!(self.dtype(), T => {
            Self::new(self.buffer::<T>().and_then(|x| x.view(&view)).expect("the element count was checked"))
        }))
    }

    fn try_get_buffer<T: Primitive>(&self, dims: &[DimInfo]) -> Result<Buffer<T>, ShapeError> {
        check_shape(dims, &self.sizes())?;
        let expected = DType::of::<T>();
        let actual = self.dtype();
        match self.buffer() {
            Some(buffer) => Ok(buffer.clone()),
            None => shape_error!(DType:
                "expected {expected} elements, but found {actual}; convert them with `cast::<{expected}>()`"
            ),
        }
    }
}

/// Checks that `actual`, which comes from external data, matches `dims`.
pub(crate) fn check_shape(dims: &[DimInfo], actual: &Sizes) -> Result<(), ShapeError> {
    if DimInfo::matches_sizes(dims, actual) {
        return Ok(());
    }
    shape_error!(
        "expected the shape {}, but found {actual:?}",
        DimInfo::pattern(dims)
    )
}

// These three are inline so that only a program that uses them compiles them for every type.
impl PartialEq for AnyTensor {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.dtype() == other.dtype()
            && with_dtype!(self.dtype(), T => are_all_pairs(self.read::<T>(), other.read(), |a, b| a == b))
    }
}

impl fmt::Display for AnyTensor {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        with_dtype!(self.dtype(), T => write_display(f, self.read::<T>()))
    }
}

impl fmt::Debug for AnyTensor {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        with_dtype!(self.dtype(), T => write_debug(f, self.read::<T>(), &format_args!("{:?}", self.sizes())))
    }
}
