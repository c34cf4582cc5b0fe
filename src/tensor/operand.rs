//! The types that an op accepts as an operand.

use super::tensor::Tensor;
use crate::backend::{Arg, Backend, Storage};
use crate::element::Element;
use crate::shape::factor_sizes::{FactorSizes, FactorSource, FactorTable};
use crate::shape::{NamedSizes, Shape};

/// An operand's data, and the table of its product dims.
pub(super) type ArgWithFactors<'a, S, T, B> =
    (Arg<'a, <B as Storage>::Data<S, T>, T>, &'a [FactorSizes]);

/// A tensor, a reference to one, or a scalar. The result may reuse the buffer of an owned tensor.
///
/// ```
/// # use shapewise::prelude::*;
/// let x = tensor![1.0, 5.0];
/// assert_eq!(x.maximum(2.0), x.maximum(&tensor![2.0, 2.0]));
/// ```
#[diagnostic::on_unimplemented(
    message = "expected a `{T}` tensor on `{B}`, or a `{T}`, but found `{Self}`",
    label = "the element type or the backend differs",
    note = "write a literal in the required type, as in `2.0`, `tensor![0.1f64]` or, for a generic type, `literal(0.5)`: `tensor![0.1]` is already rounded to `f32`",
    note = "otherwise `cast` to a type that represents both operands exactly (indices are `i64`), or change the backend with `to`"
)]
pub trait Operand<T: Element, B: Backend> {
    /// Its shape: `()` for a scalar.
    type Shape: Shape;

    #[doc(hidden)]
    fn arg(&mut self) -> ArgWithFactors<'_, Self::Shape, T, B>;
}

#[diagnostic::do_not_recommend]
impl<S: Shape, T: Element, B: Backend> Operand<T, B> for Tensor<S, T, B> {
    type Shape = S;

    #[inline(always)]
    fn arg(&mut self) -> ArgWithFactors<'_, S, T, B> {
        (Arg::Owned(&mut self.0), self.1.as_slice())
    }
}

macro_rules! references {
    ($($reference:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<S: Shape, T: Element, B: Backend> Operand<T, B> for $reference {
            type Shape = S;

            #[inline(always)]
            fn arg(&mut self) -> ArgWithFactors<'_, S, T, B> {
                (Arg::Borrowed(&self.0), self.1.as_slice())
            }
        }
    )*};
}
references!(&Tensor<S, T, B>, &mut Tensor<S, T, B>);

#[diagnostic::do_not_recommend]
impl<T: Element, B: Backend> Operand<T, B> for T {
    type Shape = ();

    #[inline(always)]
    fn arg(&mut self) -> ArgWithFactors<'_, (), T, B> {
        (Arg::Scalar(self), &[])
    }
}

/// A borrowed operand: its data for a kernel, and its sizes for the checks.
pub struct OperandRef<'a, T: 'a, B: Backend> {
    pub(crate) data: B::Ref<'a, T>,
    pub(super) named: NamedSizes<'a>,
    table: &'a [FactorSizes],
}

impl<'a, T, B: Backend> OperandRef<'a, T, B> {
    #[inline(always)]
    pub(super) fn factor_source(&self) -> FactorSource<'a> {
        FactorSource {
            dims: self.named.dims,
            table: self.table,
        }
    }
}

impl<T, B: Backend> Clone for OperandRef<'_, T, B> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<T, B: Backend> Copy for OperandRef<'_, T, B> {}

#[inline(always)]
pub(super) fn as_operand<T: Element, B: Backend, O: Operand<T, B>>(
    operand: &mut O,
) -> OperandRef<'_, T, B> {
    let (arg, table) = operand.arg();
    let data = match arg {
        Arg::Borrowed(data) => data,
        Arg::Owned(data) => &*data,
        Arg::Scalar(value) => {
            return OperandRef {
                data: B::scalar_operand(value),
                named: NamedSizes::SCALAR,
                table,
            };
        }
    };
    let named = NamedSizes {
        sizes: B::sizes::<O::Shape, T>(data),
        dims: O::Shape::DIMS,
    };
    OperandRef {
        data: B::as_operand::<O::Shape, T>(data),
        named,
        table,
    }
}

impl<S: Shape, T: Element, B: Backend> Tensor<S, T, B> {
    #[inline(always)]
    pub(crate) fn as_operand(&self) -> OperandRef<'_, T, B> {
        OperandRef {
            data: B::as_operand::<S, T>(&self.0),
            named: self.named(),
            table: self.1.as_slice(),
        }
    }
}
