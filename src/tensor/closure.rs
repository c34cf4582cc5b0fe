//! Elementwise ops defined by closures.

use super::operand::{Operand, as_operand};
use super::tensor::Tensor;
use crate::backend::{Backend, Host, Recordable, ToOp};
use crate::cpu::Map;
use crate::element::Element;
use crate::shape::rules::BroadcastsWith;
use crate::shape::{Shape, op};

/// A closure on `N` operands.
struct Closure<F, const N: usize>(F);

impl<F, const N: usize> ToOp for Closure<F, N> {
    #[cfg(feature = "std")]
    fn to_op(&self) -> crate::ir::Op {
        unreachable!("closures require a `Host` backend, so they are never traced")
    }
}

macro_rules! closures {
    ($($count:literal: [$($used:ident $type:ident),*] [$($unused:ty),*];)*) => {$(
        impl<$($type,)* Out: Element, F: Fn($($type),*) -> Out + Sync> Map<$($type),*> for Closure<F, $count> {
            type Out = Out;
            /// An estimate: the cost of a closure is unknown.
            const COST: usize = 4;

            #[inline(always)]
            fn apply<const FMA: bool>(&self, $($used: $type,)* $(_: $unused),*) -> Out {
                (self.0)($($used),*)
            }
        }

        impl<$($type,)* Out: Element, F: Fn($($type),*) -> Out + Sync> Recordable<$($type),*> for Closure<F, $count> {
            #[cfg(feature = "std")]
            fn erase(&self) -> crate::cpu::ErasedKernel {
                unreachable!("closures require a `Host` backend, so they are never traced")
            }
        }
    )*};
}

closures! {
    1: [x X] [(), ()];
    2: [x X, y Y] [()];
    3: [x X, y Y, z Z] [];
}

/// Each of these makes one pass, on several threads if the tensor is large, in no fixed order.
///
/// The loop is compiled for each SIMD level, so a closure without calls vectorises. The functions of
/// [`math`](crate::math) have none. Put `#[inline(always)]` before a long closure.
impl<S: Shape, T: Element, B: Backend + Host> Tensor<S, T, B> {
    /// Applies a closure to each element.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1, 2].map(|x: i32| x % 2 == 0), [false, true]);
    /// ```
    #[doc(alias = "mapv")]
    #[inline(always)]
    pub fn map<Out: Element>(&self, f: impl Fn(T) -> Out + Sync) -> Tensor<S, Out, B> {
        self.apply_unary(Closure::<_, 1>(f))
    }

    /// Applies a closure to each pair of elements. The operands broadcast.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1.0], [2.0]].zip_map(tensor![1u8, 3], |x, n| x * f32::from(n)), [[1.0, 3.0], [2.0, 6.0]]);
    /// ```
    ///
    /// # Panics
    ///
    /// If a run-time dim has different sizes.
    #[inline(always)]
    #[track_caller]
    pub fn zip_map<
        R: Shape + BroadcastsWith<S, op::zip_map, Out = O>,
        O: Shape,
        U: Element,
        Out: Element,
    >(
        &self,
        mut other: impl Operand<U, B, Shape = R>,
        f: impl Fn(T, U) -> Out + Sync,
    ) -> Tensor<O, Out, B> {
        self.apply_binary::<R, O, U, _>("zip_map", Closure::<_, 2>(f), as_operand(&mut other))
    }

    /// [`zip_map`](Self::zip_map) with three operands.
    ///
    /// ```
    /// # use shapewise::{math, prelude::*};
    /// let (a, b, c) = (tensor![1.0, 2.0], tensor![3.0, 4.0], tensor![-3.0]);
    /// assert_eq!(a.zip_map3(&b, &c, |a, b, c| math::tanh(a * b + c) * 0.5)[[0]], 0.0);
    /// ```
    ///
    /// # Panics
    ///
    /// If a run-time dim has different sizes in two operands.
    #[inline(always)]
    #[track_caller]
    pub fn zip_map3<Second, Third, Both: Shape, O: Shape, U: Element, V: Element, Out: Element>(
        &self,
        mut second: impl Operand<U, B, Shape = Second>,
        mut third: impl Operand<V, B, Shape = Third>,
        f: impl Fn(T, U, V) -> Out + Sync,
    ) -> Tensor<O, Out, B>
    where
        Second: Shape + BroadcastsWith<S, op::zip_map, Out = Both>,
        Third: Shape + BroadcastsWith<Both, op::zip_map, Out = O>,
    {
        self.apply_ternary::<Second, Third, Both, O, U, V, _>(
            "zip_map",
            Closure::<_, 3>(f),
            as_operand(&mut second),
            as_operand(&mut third),
        )
    }
}
