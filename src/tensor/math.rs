//! Math on one float, for the closures of [`map`](crate::Tensor::map) and
//! [`zip_map`](crate::Tensor::zip_map).
//!
//! The methods of `f32` and `f64` are calls, which prevent vectorisation. These are the formulas
//! that the tensor ops use, with the same error bounds.
//!
//! ```
//! # use shapewise::{math, prelude::*};
//! assert_eq!(tensor![0.0].map(|x| math::exp(-x * x)), [1.0]);
//! ```

use crate::element::Float;
use crate::element::math::{self, BASELINE_FMA};

macro_rules! functions {
    ($($name:ident: $formula:ident,)*) => {$(
        #[doc = concat!("[`Tensor::", stringify!($name), "`](crate::Tensor::", stringify!($name), ") of one element.")]
        #[inline(always)]
        pub fn $name<T: Float>(x: T) -> T {
            T::narrow(math::$formula::<_, BASELINE_FMA>(x.widen()))
        }
    )*};
}

functions! {
    exp: exp,
    expm1: expm1,
    log: ln,
    log1p: ln_1p,
    tanh: tanh,
    sigmoid: sigmoid,
    erf: erf,
    gelu: gelu,
    atan: atan,
    asin: asin,
    acos: acos,
    sinh: sinh,
    cosh: cosh,
    asinh: asinh,
    acosh: acosh,
    atanh: atanh,
    log2: log2,
    gelu_tanh: gelu_tanh,
}
