//! Element types, and the math on single elements.

mod arithmetic;
mod cast;
mod descriptor;
mod dtype;
mod extended;
mod float;
mod half;
pub(crate) mod math;
mod number;

#[cfg(feature = "cuda")]
pub(crate) use arithmetic::make_division_error;
pub use cast::Primitive;
pub(crate) use descriptor::{ElementType, Input};
pub(crate) use dtype::Printable;
#[cfg(feature = "std")]
pub(crate) use dtype::with_dtype;
pub use dtype::{DType, Element};
pub(crate) use extended::Extended;
#[cfg(feature = "std")]
pub(crate) use float::if_float;
pub use float::{Field, Float};
pub(crate) use number::floored_remainder;
pub use number::{Absolute, Bits, CustomNumber, Integer, Number, Ordered, Real};
