//! Floats, real and complex.

use super::cast::Primitive;
use super::math::Ieee;
use super::number::{Number, Real};
use half::{bf16, f16};
use num_complex::Complex;

/// A float or a complex number: an element that has a mean.
#[diagnostic::on_unimplemented(
    message = "this needs a float tensor, not one of `{Self}`",
    label = "convert integers or `bool` with `cast::<f64>()` first"
)]
pub trait Field: Number<Total = Self, Wide: Primitive> + Primitive {}

/// A float: [`f16`](struct@f16), [`bf16`], `f32` or `f64`. Math on the first two is done in `f32`.
///
/// ```
/// # use shapewise::prelude::*;
/// fn halve<S: Shape, T: Float>(x: &Tensor<S, T>) -> Tensor<S, T> {
///     x * literal(0.5)
/// }
/// assert_eq!(halve(&tensor![3.0]), [1.5]);
/// ```
#[diagnostic::on_unimplemented(
    message = "this needs a float tensor, not one of `{Self}`",
    label = "convert integers with `cast::<f64>()`; for complex numbers use `map`, since a cast drops the imaginary part"
)]
pub trait Float: Field + Real + Number<Wide = <Self as Float>::Native> + num_traits::Float {
    #[doc(hidden)]
    type Native: Float<Native = Self::Native> + Number<Wide = Self::Native> + Ieee;
}

macro_rules! floats {
    ($($float:ty => $native:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Field for $float {}

        #[diagnostic::do_not_recommend]
        impl Float for $float {
            type Native = $native;
        }
    )*};
}
floats!(f16 => f32, bf16 => f32, f32 => f32, f64 => f64);

#[diagnostic::do_not_recommend]
impl Field for Complex<f32> {}

#[diagnostic::do_not_recommend]
impl Field for Complex<f64> {}

/// Evaluates `$body` with `$float` as the type of a constant `DType`, or else gives `$other`.
#[cfg(feature = "std")]
macro_rules! if_float {
    ($dtype:expr, $float:ident => $body:expr, else $other:expr) => {
        if_float!(@each $dtype, $float, $body, $other, F32 f32, F64 f64, F16 half::f16, Bf16 half::bf16)
    };
    (@each $dtype:expr, $float:ident, $body:expr, $other:expr, $($variant:ident $type:ty),*) => {
        $(if const { matches!($dtype, Some($crate::element::DType::$variant)) } {
            type $float = $type;
            $body
        } else)* {
            $other
        }
    };
}
#[cfg(feature = "std")]
pub(crate) use if_float;
