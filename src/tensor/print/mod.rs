//! `Display` and `Debug`, as NumPy's `str` and `repr`.

mod columns;
mod nesting;

use super::tensor::Tensor;
use crate::backend::{Host, Storage};
use crate::element::Element;
use crate::shape::Shape;
use core::fmt;
pub(crate) use nesting::{write_debug, write_display};

/// Aligned columns, with the middle of long axes left out. A precision fixes the number of
/// decimals, and `{:#}` leaves nothing out.
///
/// ```
/// # use shapewise::prelude::*;
/// assert_eq!(tensor![[1.0, -2.5], [30.0, 4.0]].to_string(), "[[ 1.  -2.5]\n [30.   4. ]]");
/// ```
impl<S: Shape, T: Element, B: Host> fmt::Display for Tensor<S, T, B> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write_display(f, self.read())
    }
}

/// The same with commas, the dims by name and the element type.
///
/// ```
/// # use shapewise::prelude::*;
/// dims! { Day }
/// assert_eq!(format!("{:?}", ones((Day(2),))), "tensor([1., 1.], shape=[Day=2], dtype=f32)");
/// ```
impl<S: Shape, T: Element, B: Storage> fmt::Debug for Tensor<S, T, B> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match B::try_read::<S, T>(&self.0) {
            Some(elements) => write_debug(f, elements, &self.named()),
            None => write!(
                f,
                "tensor({}, shape={})",
                B::PLACEHOLDER,
                S::named(&self.sizes())
            ),
        }
    }
}
