//! Scalars of a generic element type, as operands.

use super::borrowed_mut::AssignSource;
use super::operand::{ArgWithFactors, Operand};
use crate::backend::{Arg, Backend};
use crate::element::{Element, Float};
use crate::storage::Strided;

/// A scalar that can stand on either side of an operator. A bare `T` can stand only on the right, unless the type
/// is concrete.
///
/// ```
/// # use shapewise::prelude::*;
/// fn reciprocal<T: Float>(numerator: T, x: &Tensor<shape![2], T>) -> Tensor<shape![2], T> {
///     ScalarOperand(numerator) / x
/// }
/// assert_eq!(reciprocal(8.0, &tensor![2.0, 4.0]), [4.0, 2.0]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ScalarOperand<T>(pub T);

/// A constant for code that is generic over `T: Float`, rounded to that type.
///
/// ```
/// # use shapewise::prelude::*;
/// fn halve_complement<S: Shape, T: Float>(x: &Tensor<S, T>) -> Tensor<S, T> {
///     (literal(1.0) - x) * literal(0.5)
/// }
/// assert_eq!(halve_complement(&tensor![3.0]), [-1.0]);
/// ```
#[inline(always)]
pub fn literal<T: Float>(value: f64) -> ScalarOperand<T> {
    ScalarOperand(T::from_f64(value))
}

#[diagnostic::do_not_recommend]
impl<T: Element, B: Backend> Operand<T, B> for ScalarOperand<T> {
    type Shape = ();

    #[inline(always)]
    fn arg(&mut self) -> ArgWithFactors<'_, (), T, B> {
        (Arg::Scalar(&self.0), &[])
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element> AssignSource<T> for ScalarOperand<T> {
    type Shape = ();

    #[inline(always)]
    fn elements(&self) -> Strided<'_, T> {
        Strided::scalar(&self.0)
    }
}
