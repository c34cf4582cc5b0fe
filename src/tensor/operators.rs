//! Rust's operators, with tensors, references and scalars on either side.

use super::binary;
use super::borrowed_mut::{AssignSource, TensorViewMut};
use super::operand::{Operand, as_operand};
use super::scalar::ScalarOperand;
use super::tensor::Tensor;
use crate::backend::Backend;
use crate::element::{Bits, Integer, Number, Real};
use crate::shape::rules::{BroadcastsInto, BroadcastsWith};
use crate::shape::{Shape, op};
use core::ops;
use half::{bf16, f16};
use num_complex::{Complex32, Complex64};
#[cfg(feature = "std")]
use {super::borrowed::TensorView, crate::backend::Heap};

// Each impl binds the right operand's shape to the parameter `Right`. With the projection
// `R::Shape`, the next trait solver reports an invalid operand without the message of `Operand`.

/// `Trait: the elements' bound, [the types of scalar that may be the left operand];`
macro_rules! operators {
    ($($trait:ident: $bound:ident, $scalars:tt;)*) => { paste::paste! { $(
        operators!(@tensor $trait [<$trait:lower>] $bound, [B: Backend] B, Tensor<S, T, B>);
        operators!(@tensor $trait [<$trait:lower>] $bound, [B: Backend] B, &Tensor<S, T, B>);
        #[cfg(feature = "std")]
        operators!(@tensor $trait [<$trait:lower>] $bound, [] Heap, TensorView<'_, S, T>);
        #[cfg(feature = "std")]
        operators!(@tensor $trait [<$trait:lower>] $bound, [] Heap, &TensorView<'_, S, T>);
        operators!(@scalars $trait [<$trait:lower>] $scalars);
        operators!(@left $trait [<$trait:lower>] ScalarOperand<T>, T, [T: $bound,]);

        impl<S: Shape, T: $bound, B: Backend, R: Operand<T, B, Shape = Right>, Right: Shape> ops::[<$trait Assign>]<R> for Tensor<S, T, B>
        where
            Right: BroadcastsInto<S, op::[<$trait:lower>]>,
        {
            #[inline(always)]
            #[track_caller]
            fn [<$trait:lower _assign>](&mut self, mut other: R) {
                self.update::<Right>(stringify!([<$trait:lower>]), binary::[<$trait:lower:camel>], as_operand(&mut other));
            }
        }

        impl<S: Shape, T: $bound, R: AssignSource<T, Shape = Right>, Right: Shape> ops::[<$trait Assign>]<R> for TensorViewMut<'_, S, T>
        where
            Right: BroadcastsInto<S, op::[<$trait:lower>]>,
        {
            #[inline(always)]
            #[track_caller]
            fn [<$trait:lower _assign>](&mut self, other: R) {
                self.update_from(stringify!([<$trait:lower>]), binary::[<$trait:lower:camel>], &other);
            }
        }
    )* } };
    (@tensor $trait:ident $name:ident $bound:ident, [$($params:tt)*] $backend:ty, $left:ty) => { paste::paste! {
        impl<S: Shape, T: $bound, R: Operand<T, $backend, Shape = Right>, Right: Shape, $($params)*> ops::$trait<R> for $left
        where
            Right: BroadcastsWith<S, op::$name>,
        {
            type Output = Tensor<<Right as BroadcastsWith<S, op::$name>>::Out, T, $backend>;

            #[inline(always)]
            #[track_caller]
            fn $name(self, other: R) -> Self::Output {
                Tensor::apply_operator(stringify!($name), binary::[<$name:camel>], self, other)
            }
        }
    } };
    (@scalars $trait:ident $name:ident [$($scalar:ty),*]) => {$(
        operators!(@left $trait $name $scalar, $scalar, []);
    )*};
    (@left $trait:ident $name:ident $scalar:ty, $element:ty, [$($params:tt)*]) => {
        operators!(@scalar $trait $name $scalar, $element, [$($params)* B: Backend] B, Tensor<S, $element, B>);
        operators!(@scalar $trait $name $scalar, $element, [$($params)* B: Backend] B, &Tensor<S, $element, B>);
        #[cfg(feature = "std")]
        operators!(@scalar $trait $name $scalar, $element, [$($params)*] Heap, TensorView<'_, S, $element>);
        #[cfg(feature = "std")]
        operators!(@scalar $trait $name $scalar, $element, [$($params)*] Heap, &TensorView<'_, S, $element>);
    };
    (@scalar $trait:ident $name:ident $scalar:ty, $element:ty, [$($params:tt)*] $backend:ty, $right:ty) => { paste::paste! {
        #[diagnostic::do_not_recommend]
        impl<S: Shape, $($params)*> ops::$trait<$right> for $scalar {
            type Output = Tensor<S, $element, $backend>;

            #[inline(always)]
            #[track_caller]
            fn $name(self, other: $right) -> Self::Output {
                Tensor::apply_operator(stringify!($name), binary::[<$name:camel>], self, other)
            }
        }
    } };
}

macro_rules! for_scalars {
    ($($($trait:ident)*: $bound:ident, $scalars:tt;)*) => { $($(operators! { $trait: $bound, $scalars; })*)* };
}

for_scalars! {
    Add Sub Mul Div: Number, [i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64, Complex32, Complex64];
    Rem: Real, [i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64];
    BitAnd BitOr BitXor: Bits, [bool, i8, i16, i32, i64, u8, u16, u32, u64];
    Shl Shr: Integer, [i8, i16, i32, i64, u8, u16, u32, u64];
}

macro_rules! prefix_operators {
    ($($trait:ident $name:ident: $bound:ident => $kernel:expr;)*) => {$(
        prefix_operators!(@on [B: Backend] B, Tensor<S, T, B>, $trait $name $bound $kernel);
        prefix_operators!(@on [B: Backend] B, &Tensor<S, T, B>, $trait $name $bound $kernel);
        #[cfg(feature = "std")]
        prefix_operators!(@on [] Heap, TensorView<'_, S, T>, $trait $name $bound $kernel);
        #[cfg(feature = "std")]
        prefix_operators!(@on [] Heap, &TensorView<'_, S, T>, $trait $name $bound $kernel);
    )*};
    (@on [$($params:tt)*] $backend:ty, $operand:ty, $trait:ident $name:ident $bound:ident $kernel:expr) => {
        impl<S: Shape, T: $bound, $($params)*> ops::$trait for $operand {
            type Output = Tensor<S, T, $backend>;

            #[inline(always)]
#[track_caller]
            fn $name(self) -> Self::Output {
                self.apply_unary($kernel)
            }
        }
    };
}

prefix_operators! {
    Neg neg: Number => super::unary::Neg;
    Not not: Bits => super::unary::BitwiseNot;
}
