//! Comparisons as functions, so that a scalar can also be the left operand.
//!
//! ```
//! # use shapewise::{compare, prelude::*};
//! assert_eq!(compare::lt(1.5, &tensor![1.0, 2.0]), [false, true]);
//! ```

use super::binary;
use super::checks::{self, result_sizes};
use super::operand::{Operand, as_operand};
use super::tensor::Tensor;
use crate::backend::Backend;
use crate::element::{Element, Ordered};
use crate::shape::Shape;
use crate::shape::rules::BroadcastsWith;

macro_rules! comparisons {
    ($($name:ident: $bound:ident),*) => { paste::paste! { $(
        #[doc = concat!("[`Tensor::", stringify!($name), "`] with any operand on the left.")]
        #[inline(always)]
        #[track_caller]
        pub fn $name<L: Shape, R: Shape + BroadcastsWith<L, binary::names::$name, Out = O>, O: Shape, T: $bound, B: Backend>(
            mut left: impl Operand<T, B, Shape = L>,
            mut right: impl Operand<T, B, Shape = R>,
        ) -> Tensor<O, bool, B> {
            let left = as_operand(&mut left);
            let right = as_operand(&mut right);
            let sizes = result_sizes!(O, [L, R], checks::broadcast(stringify!($name), left.named, right.named));
            Tensor::from_data(B::map::<O, T, T, (), _>(binary::[<$name:camel>], (left.data, right.data, B::scalar_operand(&())), sizes))
                .inherit_factors(&[left.factor_source(), right.factor_source()])
        }
    )* } };
}
comparisons!(eq: Element, ne: Element, lt: Ordered, le: Ordered, gt: Ordered, ge: Ordered);
