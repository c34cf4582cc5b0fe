//! Elementwise ops on two operands, which broadcast. One row of a table defines an op's kernel and,
//! unless it is an operator, its method and example.

use super::operand::{Operand, as_operand};
use super::tensor::Tensor;
use crate::backend::Backend;
use crate::cpu::Map;
use crate::element::math::{self, Ieee};
use crate::element::{Bits, Element, Float, Integer, Number, Ordered, Real, floored_remainder};
use crate::shape::Shape;
use crate::shape::rules::BroadcastsWith;

/// `name: bound -> result, cost, |a, b| value;`, with an `else` as for unary ops.
macro_rules! kernels {
    ($($name:ident: $bound:ident -> $out:ty, $cost:literal, |$a:ident, $b:ident| $value:expr $(, else ($needs_slow_path:expr, $exception:expr))?;)*) => { paste::paste! { $(
        #[derive(Clone, Copy, Debug)]
        pub(crate) struct [<$name:camel>];

        crate::backend::impl_to_op! { [] [<$name:camel>]: |_| crate::ir::elementwise::[<$name:camel>]; }

        impl<T: $bound> Map<T, T> for [<$name:camel>] {
            type Out = $out;
            const COST: usize = $cost;

            #[inline(always)]
            fn apply<const FMA: bool>(&self, $a: T, $b: T, (): ()) -> $out {
                $value
            }

            $(
                #[inline(always)]
                fn needs_slow_path(&self, $a: T, $b: T) -> bool {
                    $needs_slow_path
                }

                fn apply_slow_path(&self, $a: T, $b: T) -> $out {
                    $exception
                }
            )?
        }
    )* } };
}

/// The syntax of `kernels!`, followed by `[example input], example operand => "example result"`.
macro_rules! binary {
    ($($(#[$doc:meta])* $name:ident: $bound:ident -> $out:ty, $cost:literal, |$a:ident, $b:ident| $value:expr
        $(, else ($needs_slow_path:expr, $exception:expr))?, [$($input:tt)*], $operand:expr => $expected:tt;)*) => { paste::paste! {
        pub mod names {
            crate::shape::op::names! { $($name)* }
        }
        $(
        kernels! { $name: $bound -> $out, $cost, |$a, $b| $value $(, else ($needs_slow_path, $exception))?; }

        impl<S: Shape, T: $bound, B: Backend> Tensor<S, T, B> {
            $(#[$doc])*
            #[doc = concat!(
                "\n```\n# use shapewise::prelude::*;\nlet y = tensor![", stringify!($($input)*), "].", stringify!($name),
                "(", stringify!($operand), ");\nassert_eq!(format!(\"{y:.3}\"), ", stringify!($expected), ");\n```"
            )]
            ///
            /// # Panics
            ///
            /// If a run-time dim has different sizes on the two sides.
            #[inline(always)]
            #[track_caller]
            #[must_use = "this gives a new tensor, and changes none"]
            pub fn $name<R: Shape + BroadcastsWith<S, names::$name, Out = O>, O: Shape>(&self, mut other: impl Operand<T, B, Shape = R>) -> Tensor<O, $out, B> {
                self.apply_binary::<R, O, T, _>(stringify!($name), [<$name:camel>], as_operand(&mut other))
            }
        }
    )* } };
}

kernels! {
    add: Number -> T, 1, |a, b| a.wrapping_add(b);
    sub: Number -> T, 1, |a, b| a.wrapping_sub(b);
    mul: Number -> T, 1, |a, b| a.wrapping_mul(b), else (a.is_slow_to_multiply(b), a.multiply_slowly(b));
    div: Number -> T, 2, |a, b| a.fast_divide(b), else (a.needs_slow_quotient(b), a.divide(b));
    rem: Real -> T, 4, |a, b| a.fast_remainder(b), else (a.is_slow_to_divide(b), a.truncated_remainder(b));
    bitand: Bits -> T, 1, |a, b| a & b;
    bitor: Bits -> T, 1, |a, b| a | b;
    bitxor: Bits -> T, 1, |a, b| a ^ b;
    shl: Integer -> T, 1, |a, b| a.shift_left(b);
    shr: Integer -> T, 1, |a, b| a.shift_right(b);
}

binary! {
    // In an error about one of these methods, rustc quotes the first three lines of this
    // invocation, unless they are comments or blank.

    /// Whether the elements are equal. To compare whole tensors, use `==`.
    #[doc(alias = "equal")]
    eq: Element -> bool, 1, |a, b| a == b, [1, 2], 2 => "[false  true]";
    /// Whether the elements differ.
    #[doc(alias = "not_equal")]
    ne: Element -> bool, 1, |a, b| a != b, [1, 2], 2 => "[ true false]";
    /// Whether each element is less than the other's.
    #[doc(alias = "less")]
    lt: Ordered -> bool, 1, |a, b| a.key() < b.key(), [1, 2], 2 => "[ true false]";
    /// Whether each element is at most the other's.
    #[doc(alias = "less_equal")]
    le: Ordered -> bool, 1, |a, b| a.key() <= b.key(), [3, 2], 2 => "[false  true]";
    /// Whether each element is greater than the other's.
    #[doc(alias = "greater")]
    gt: Ordered -> bool, 1, |a, b| a.key() > b.key(), [3, 2], 2 => "[ true false]";
    /// Whether each element is at least the other's.
    #[doc(alias = "greater_equal")]
    ge: Ordered -> bool, 1, |a, b| a.key() >= b.key(), [1, 2], 2 => "[false  true]";

    /// The larger of each pair, or NaN if either is.
    #[doc(alias = "clamp_min")]
    maximum: Ordered -> T, 1, |a, b| a.max_or_nan(b), [1, 5], 2 => "[2 5]";
    /// The smaller of each pair, or NaN if either is.
    #[doc(alias = "clamp_max")]
    minimum: Ordered -> T, 1, |a, b| a.min_or_nan(b), [1, 5], 2 => "[1 2]";
    /// Each element to the power of the other's. For integers it wraps, and a negative exponent
    /// gives the truncated reciprocal.
    #[doc(alias = "power", alias = "powf")]
    pow: Real -> T, 16, |a, b| a.power::<FMA>(b), [4.0, 2.0], 0.5 => "[2.000 1.414]";
    /// Python's `%`: the result has the divisor's sign. Rust's `%` gives it the dividend's.
    remainder: Real -> T, 4, |a, b| floored_remainder(a.fast_remainder(b), b),
        else (a.is_slow_to_divide(b), floored_remainder(a.truncated_remainder(b), b)), [7, -7], 3 => "[1 2]";
    /// Python's `//`: the quotient, rounded down.
    floor_divide: Real -> T, 4, |a, b| a.floored_quotient(b, a.fast_remainder(b)),
        else (a.is_slow_to_divide(b), a.floored_quotient(b, a.truncated_remainder(b))), [7, -7], 3 => "[ 2 -3]";

    /// The angle of the point whose `y` is this element, and whose `x` is the other's.
    #[doc(alias = "arctan2")]
    atan2: Float -> T, 6, |a, b| T::narrow(math::atan2::<_, FMA>(a.widen(), b.widen())), [0.0, 1.0], -1.0 => "[3.142 2.356]";
    /// `sqrt(a² + b²)`, without overflow.
    hypot: Float -> T, 4, |a, b| T::narrow(math::hypot(a.widen(), b.widen())), [3.0, 0.0], 4.0 => "[5.000 4.000]";
    /// Each element with the other's sign.
    copysign: Float -> T, 1, |a, b| T::narrow(a.widen().with_sign_of(b.widen())), [3.0, -2.0], -1.0 => "[-3.000 -2.000]";
    /// `log(exp(a) + exp(b))`, without overflow.
    logaddexp: Float -> T, 8, |a, b| T::narrow(math::logaddexp::<_, FMA>(a.widen(), b.widen())), [0.0, 900.0], 0.0 => "[  0.693 900.000]";
}
