//! Conversions between `Size<1>`, which `Matrix<R, 1>` has, and `One`, which ops give.
//!
//! Where the two are mismatched, rustc finds these impls and suggests `.into()`.

use super::tensor::Tensor;
use crate::backend::Backend;
use crate::element::Element;
use crate::shape::{Dim, One, Size};

macro_rules! conversions {
    ($([$($dim:ident)?] $left:ty, $right:ty;)*) => {$(
        conversions!(@one [$($dim)?] $left, $right);
        conversions!(@one [$($dim)?] $right, $left);
    )*};
    (@one [$($dim:ident)?] $source:ty, $target:ty) => {
        #[diagnostic::do_not_recommend]
        impl<$($dim: Dim,)? T: Element, B: Backend> From<Tensor<$source, T, B>> for Tensor<$target, T, B> {
            #[inline(always)]
            #[track_caller]
            fn from(x: Tensor<$source, T, B>) -> Self {
                x.retype("into")
            }
        }
    };
}

conversions! {
    [] (One,), (Size<1>,);
    [D] (D, One), (D, Size<1>);
    [D] (One, D), (Size<1>, D);
    [] (One, One), (Size<1>, Size<1>);
}
