//! Elementwise ops on one tensor. One row of a table defines an op's kernel, method and example.

use super::tensor::Tensor;
use crate::backend::Backend;
use crate::cpu::Map;
use crate::element::math::{self, select};
use crate::element::{Absolute, Bits, Element, Float, Number, Primitive, Real};
use crate::shape::Shape;
use core::any::Any;
use core::marker::PhantomData;
use num_traits::{Float as _, Zero};

/// `name: bound -> result, cost, |x| value, [example input] => [example result];`
///
/// `else (needs_slow_path, |x| value)` after the value defines a slow path for rare inputs.
macro_rules! unary {
    ($($(#[$doc:meta])* $name:ident: $bound:ident -> $out:ty, $cost:literal, |$x:ident| $value:expr
        $(, else ($needs_slow_path:expr, $exception:expr))?, [$($input:tt)*] => $expected:tt;)*) => { paste::paste! { $(
        #[derive(Clone, Copy, Debug)]
        pub(crate) struct [<$name:camel>];

        crate::backend::impl_to_op! { [] [<$name:camel>]: |_| crate::ir::elementwise::[<$name:camel>]; }

        impl<T: $bound> Map<T> for [<$name:camel>] {
            type Out = $out;
            const COST: usize = $cost;

            #[inline(always)]
            fn apply<const FMA: bool>(&self, $x: T, (): (), (): ()) -> $out {
                $value
            }

            $(
                #[inline(always)]
                fn needs_slow_path(&self, $x: T, (): ()) -> bool {
                    $needs_slow_path
                }

                fn apply_slow_path(&self, $x: T, (): ()) -> $out {
                    $exception
                }
            )?
        }

        impl<S: Shape, T: Element, B: Backend> Tensor<S, T, B> {
            $(#[$doc])*
            #[doc = concat!(
                "\n```\n# use shapewise::prelude::*;\nlet y = tensor![", stringify!($($input)*), "].", stringify!($name),
                "();\nassert_eq!(format!(\"{y:.3}\"), ", stringify!($expected), ");\n```"
            )]
            #[inline(always)]
#[track_caller]
            #[must_use = "this gives a new tensor, and changes none"]
            pub fn $name(&self) -> Tensor<S, $out, B> where T: $bound {
                self.apply_unary([<$name:camel>])
            }
        }
    )* } };
}

/// `unary!` for floats, where `x` is an `f32` or an `f64`.
macro_rules! float_unary {
    ($($(#[$doc:meta])* $name:ident: $cost:literal, |$x:ident| $value:expr
        $(, else ($needs_slow_path:expr, $exception:expr))?, [$($input:tt)*] => $expected:tt;)*) => {
        unary! {$(
            $(#[$doc])* $name: Float -> T, $cost, |$x| T::narrow({ let $x = $x.widen(); $value })
            $(, else ({ let $x = $x.widen(); $needs_slow_path }, T::narrow({ let $x = $x.widen(); $exception })))?,
            [$($input)*] => $expected;
        )*}
    };
}

unary! {
    /// The negation of each element: `-x`.
    #[doc(alias = "negative")]
    neg: Number -> T, 1, |x| x.wrapping_neg(), [1, -2] => "[-1  2]";
    /// Each element times itself.
    square: Number -> T, 1, |x| x.wrapping_mul(x), else (x.is_slow_to_multiply(x), x.multiply_slowly(x)), [3, -2] => "[9 4]";
    /// The absolute value.
    #[doc(alias = "absolute", alias = "fabs")]
    abs: Absolute -> T::Abs, 1, |x| x.magnitude(), [3, -2] => "[3 2]";
    /// Zero in place of each negative element. NaN stays NaN.
    relu: Real -> T, 1, |x| select(x.key() < T::zero().key(), T::zero(), x), [3, -2] => "[3 0]";
    /// -1, 0 or 1. NaN stays NaN.
    sign: Real -> T, 1, |x| select(x > T::zero(), T::one(), select(x < T::zero(), T::one().wrapping_neg(), x)), [3, -2] => "[ 1 -1]";
    /// Flips every bit: `!x`. For `bool` it is the logical not.
    #[doc(alias = "logical_not")]
    bitwise_not: Bits -> T, 1, |x| !x, [true, false] => "[false  true]";

    /// Whether each element is NaN.
    #[doc(alias = "is_nan")]
    isnan: Float -> bool, 1, |x| x.is_unordered(), [f32::NAN, 1.0] => "[ true false]";
    /// Whether each element is infinite.
    isinf: Float -> bool, 1, |x| x.magnitude().key() == T::HIGHEST.key(), [f32::INFINITY, 1.0] => "[ true false]";
    /// Whether each element is neither NaN nor infinite.
    isfinite: Float -> bool, 1, |x| x.magnitude().key() < T::HIGHEST.key(), [f32::NAN, 1.0] => "[false  true]";
    /// Whether each element's sign bit is set, as it is for -0.
    signbit: Float -> bool, 1, |x| x.is_sign_negative(), [-0.0, 1.0] => "[ true false]";
}

float_unary! {
    // In an error about one of these methods, rustc quotes the first three lines of this
    // invocation, unless they are comments or blank.

    /// `e` to the power of each element.
    exp: 3, |x| math::exp::<_, FMA>(x), [0.0, 1.0] => "[1.000 2.718]";
    /// The natural logarithm.
    #[doc(alias = "ln")]
    log: 4, |x| math::ln::<_, FMA>(x), [1.0, 2.0] => "[0.000 0.693]";
    /// The hyperbolic tangent.
    tanh: 4, |x| math::tanh::<_, FMA>(x), [0.0, 1.0] => "[0.000 0.762]";
    /// The square root.
    sqrt: 2, |x| x.sqrt(), [4.0, 2.0] => "[2.000 1.414]";
    /// One over the square root.
    rsqrt: 3, |x| x.sqrt().recip(), [4.0, 2.0] => "[0.500 0.707]";
    /// One over each element.
    #[doc(alias = "recip")]
    reciprocal: 2, |x| x.recip(), [4.0, 2.0] => "[0.250 0.500]";
    /// `exp(x) - 1`, accurate near 0.
    #[doc(alias = "exp_m1")]
    expm1: 4, |x| math::expm1::<_, FMA>(x), [0.0, 1.0] => "[0.000 1.718]";
    /// `log(1 + x)`, accurate near 0.
    #[doc(alias = "ln_1p")]
    log1p: 5, |x| math::ln_1p::<_, FMA>(x), [0.0, 1.0] => "[0.000 0.693]";
    /// The logarithm to base 2.
    log2: 4, |x| math::log2::<_, FMA>(x), [8.0, 3.0] => "[3.000 1.585]";
    /// The logarithm to base 10.
    log10: 8, |x| math::log10::<_, FMA>(x), [1000.0, 2.0] => "[3.000 0.301]";

    /// Rounds down.
    floor: 1, |x| x.floor(), [1.5, -1.5] => "[ 1.000 -2.000]";
    /// Rounds up.
    ceil: 1, |x| x.ceil(), [1.5, -1.5] => "[ 2.000 -1.000]";
    /// Rounds toward zero.
    #[doc(alias = "fix")]
    trunc: 1, |x| x.trunc(), [1.5, -1.5] => "[ 1.000 -1.000]";
    /// Rounds to the nearest integer, with ties to even.
    #[doc(alias = "rint", alias = "around")]
    round: 1, |x| math::round(x), [1.5, 2.5] => "[2.000 2.000]";

    /// The sine, of radians.
    sin: 5, |x| math::sin::<_, FMA>(x), else (math::is_huge_angle(x), x.sin()), [0.0, 1.0] => "[0.000 0.841]";
    /// The cosine, of radians.
    cos: 5, |x| math::cos::<_, FMA>(x), else (math::is_huge_angle(x), x.cos()), [0.0, 1.0] => "[1.000 0.540]";
    /// The tangent, of radians.
    tan: 5, |x| math::tan::<_, FMA>(x), else (math::is_huge_angle(x), x.tan()), [0.0, 1.0] => "[0.000 1.557]";
    /// The inverse sine.
    #[doc(alias = "arcsin")]
    asin: 6, |x| math::asin::<_, FMA>(x), [0.0, 1.0] => "[0.000 1.571]";
    /// The inverse cosine.
    #[doc(alias = "arccos")]
    acos: 6, |x| math::acos::<_, FMA>(x), [0.0, 1.0] => "[1.571 0.000]";
    /// The inverse tangent.
    #[doc(alias = "arctan")]
    atan: 6, |x| math::atan::<_, FMA>(x), [0.0, 1.0] => "[0.000 0.785]";
    /// The hyperbolic sine.
    sinh: 6, |x| math::sinh::<_, FMA>(x), [0.0, 1.0] => "[0.000 1.175]";
    /// The hyperbolic cosine.
    cosh: 6, |x| math::cosh::<_, FMA>(x), [0.0, 1.0] => "[1.000 1.543]";
    /// The inverse hyperbolic sine.
    #[doc(alias = "arcsinh")]
    asinh: 6, |x| math::asinh::<_, FMA>(x), [0.0, 1.0] => "[0.000 0.881]";
    /// The inverse hyperbolic cosine.
    #[doc(alias = "arccosh")]
    acosh: 6, |x| math::acosh::<_, FMA>(x), [1.0, 2.0] => "[0.000 1.317]";
    /// The inverse hyperbolic tangent.
    #[doc(alias = "arctanh")]
    atanh: 6, |x| math::atanh::<_, FMA>(x), [0.0, 0.5] => "[0.000 0.549]";
    /// The error function.
    erf: 6, |x| math::erf::<_, FMA>(x), [0.0, 1.0] => "[0.000 0.843]";

    /// `1 / (1 + exp(-x))`.
    #[doc(alias = "expit")]
    sigmoid: 4, |x| math::sigmoid::<_, FMA>(x), [0.0, 1.0] => "[0.500 0.731]";
    /// `x * sigmoid(x)`.
    #[doc(alias = "swish")]
    silu: 4, |x| math::silu::<_, FMA>(x), [0.0, 1.0] => "[0.000 0.731]";
    /// `log(1 + exp(x))`, without overflow.
    softplus: 8, |x| math::logaddexp::<_, FMA>(x, Zero::zero()), [0.0, 1.0] => "[0.693 1.313]";
    /// `x` times the standard normal distribution function at `x`.
    gelu: 6, |x| math::gelu::<_, FMA>(x), [0.0, 1.0] => "[0.000 0.841]";
    /// The approximation of [`gelu`](Self::gelu) by `tanh`, as in GPT-2.
    gelu_tanh: 5, |x| math::gelu_tanh::<_, FMA>(x), [0.0, 1.0] => "[0.000 0.841]";
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Cast<U>(pub PhantomData<U>);

impl<T: Primitive, U: Primitive> Map<T> for Cast<U> {
    type Out = U;

    #[inline(always)]
    fn apply<const FMA: bool>(&self, x: T, (): (), (): ()) -> U {
        x.cast()
    }
}

impl<S: Shape, T: Element, B: Backend> Tensor<S, T, B> {
    /// `x * tanh(softplus(x))` (Misra, 2019).
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(format!("{:.3}", tensor![0.0, 1.0].mish()), "[0.000 0.865]");
    /// ```
    #[inline]
    #[track_caller]
    #[must_use = "this gives a new tensor, and changes none"]
    pub fn mish(&self) -> Self
    where
        T: Float,
    {
        self * self.softplus().tanh()
    }

    /// Converts each element as Rust's `as` does. See [`Primitive`].
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1.9, -1.0, 300.0].cast::<u8>(), [1, 0, 255]);
    /// ```
    #[doc(alias = "astype")]
    #[inline(always)]
    #[track_caller]
    pub fn cast<U: Primitive>(&self) -> Tensor<S, U, B>
    where
        T: Primitive,
    {
        match (self as &dyn Any).downcast_ref::<Tensor<S, U, B>>() {
            Some(same) => same.clone(),
            None => self.apply_unary(Cast(PhantomData)),
        }
    }
}

crate::backend::impl_to_op! { [U: Primitive] Cast<U>: |_| crate::ir::Op::Cast(crate::element::DType::of::<U>()); }
