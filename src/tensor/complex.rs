//! The parts of complex numbers.

use super::tensor::Tensor;
use crate::backend::Backend;
use crate::cpu::Map;
use crate::element::math::atan2;
use crate::element::{Element, Float};
use crate::shape::Shape;
use num_complex::Complex;

/// `name -> result, |z| value => "its value for 3 + 4i";`
macro_rules! parts {
    ($($(#[$doc:meta])* $name:ident -> $out:ty, |$z:ident| $value:expr => $expected:literal;)*) => { paste::paste! { $(
        #[derive(Clone, Copy, Debug)]
        struct [<$name:camel>];

        crate::backend::impl_to_op! { [] [<$name:camel>]: |_| crate::ir::elementwise::[<$name:camel>]; }

        impl<T: Float> Map<Complex<T>> for [<$name:camel>] where Complex<T>: Element {
            type Out = $out;

            #[inline(always)]
            fn apply<const FMA: bool>(&self, $z: Complex<T>, (): (), (): ()) -> $out {
                $value
            }
        }

        impl<S: Shape, T: Float, B: Backend> Tensor<S, Complex<T>, B> where Complex<T>: Element {
            $(#[$doc])*
            #[doc = concat!(
                "\n```\n# use shapewise::{Complex32, prelude::*};\nlet y = tensor![Complex32::new(3.0, 4.0)].", stringify!($name),
                "();\nassert_eq!(format!(\"{y:.1}\"), \"", $expected, "\");\n```"
            )]
            #[inline(always)]
#[track_caller]
            pub fn $name(&self) -> Tensor<S, $out, B> {
                self.apply_unary([<$name:camel>])
            }
        }
    )* } };
}

parts! {
    /// The real part.
    real -> T, |z| z.re => "[3.0]";
    /// The imaginary part.
    imag -> T, |z| z.im => "[4.0]";
    /// The angle from the positive real axis, in radians.
    angle -> T, |z| T::narrow(atan2::<_, FMA>(z.im.widen(), z.re.widen())) => "[0.9]";
    /// The complex conjugate.
    conj -> Complex<T>, |z| z.conj() => "[3.0-4.0j]";
}
