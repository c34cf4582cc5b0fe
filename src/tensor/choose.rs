//! Elementwise ops that select between values.

use super::operand::{Operand, as_operand};
use super::tensor::Tensor;
use crate::backend::{Backend, impl_to_op};
use crate::cpu::Map;
use crate::element::math::select;
use crate::element::{Element, Ordered, Real};
#[cfg(feature = "std")]
use crate::ir::{Literal, Op, elementwise};
use crate::shape::rules::{BroadcastsInto, BroadcastsWith};
use crate::shape::{Shape, op};

impl<S: Shape, B: Backend> Tensor<S, bool, B> {
    /// `yes` where this mask is true, and `no` elsewhere. All three broadcast.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let x = tensor![-1.0, 2.0];
    /// assert_eq!(x.gt(0.0).where_(&x, 0.0), [0.0, 2.0]);
    /// ```
    ///
    /// # Panics
    ///
    /// If a run-time dim has different sizes.
    #[doc(alias = "where")]
    #[inline(always)]
    #[track_caller]
    pub fn where_<T: Element, Yes, No, Both: Shape, O: Shape>(
        &self,
        mut yes: impl Operand<T, B, Shape = Yes>,
        mut no: impl Operand<T, B, Shape = No>,
    ) -> Tensor<O, T, B>
    where
        Yes: Shape + BroadcastsWith<S, op::where_, Out = Both>,
        No: Shape + BroadcastsWith<Both, op::where_, Out = O>,
    {
        self.apply_ternary::<Yes, No, Both, O, T, T, _>(
            "where",
            Where,
            as_operand(&mut yes),
            as_operand(&mut no),
        )
    }
}

impl<S: Shape, T: Element, B: Backend> Tensor<S, T, B> {
    /// `value` where the mask is true.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].masked_fill(tensor![false, true], 0), [[1, 0], [3, 0]]);
    /// ```
    ///
    /// # Panics
    ///
    /// If a run-time dim has another size in the mask.
    #[inline(always)]
    #[track_caller]
    pub fn masked_fill<R: Shape + BroadcastsInto<S, op::masked_fill>>(
        &self,
        mut mask: impl Operand<bool, B, Shape = R>,
        value: T,
    ) -> Self {
        self.apply_binary::<R, S, bool, _>("masked_fill", MaskedFill(value), as_operand(&mut mask))
    }

    /// [`masked_fill`](Self::masked_fill) with 0, for masks in common layers and losses. A gradient takes
    /// no extra passes for it, so non-finite operands of an earlier `matmul` are not discarded.
    #[cfg(feature = "std")]
    #[inline(always)]
    #[track_caller]
    pub(crate) fn zero_where<R: Shape + BroadcastsInto<S, op::masked_fill>>(
        &self,
        mut mask: impl Operand<bool, B, Shape = R>,
    ) -> Self {
        self.apply_binary::<R, S, bool, _>("zero_where", ZeroWhere, as_operand(&mut mask))
    }

    /// Keeps each element between two bounds. NaN stays NaN, and `high` takes precedence if it is
    /// below `low`. For one bound, or for bounds that are tensors, use `maximum` and `minimum`.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1, 5, 9].clamp(2, 6), [2, 5, 6]);
    /// ```
    #[doc(alias = "clip")]
    #[inline(always)]
    #[track_caller]
    pub fn clamp(&self, low: T, high: T) -> Self
    where
        T: Ordered,
    {
        self.apply_unary(Clamp([low, high]))
    }

    /// Multiplies each negative element by `slope`.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![-2.0, 2.0].leaky_relu(0.25), [-0.5, 2.0]);
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn leaky_relu(&self, slope: T) -> Self
    where
        T: Real,
    {
        self.apply_unary(LeakyRelu(slope))
    }
}

#[cfg(feature = "std")]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// The elements where the mask is true, in row-major order: NumPy's `x[mask]`.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let x = tensor![[1, 5], [7, 2]];
    /// assert_eq!(x.masked_select(&x.gt(2)), [5, 7]);
    /// ```
    ///
    /// # Panics
    ///
    /// If a run-time dim has another size in the mask.
    #[track_caller]
    pub fn masked_select(&self, mask: &Tensor<S, bool>) -> Tensor<(crate::shape::Dyn,), T> {
        use crate::cpu::{Mode, OnHeap};
        crate::error::or_raise(super::checks::check_equal_sizes(
            "masked_select",
            self.named(),
            mask.named(),
            None,
        ));
        OnHeap::contiguous(self.read(), |x| {
            OnHeap::contiguous(mask.read(), |mask| {
                // Branchless compaction: always write, and advance `write_index` only if `keep`.
                let count = mask.iter().map(|&keep| usize::from(keep)).sum::<usize>();
                let mut selected =
                    crate::storage::pool::allocate_filled(T::from_bool(false), count + 1);
                let mut write_index = 0;
                for (&x, &keep) in x.iter().zip(mask) {
                    selected[write_index] = x;
                    write_index += usize::from(keep);
                }
                selected.pop();
                selected.into()
            })
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Where;

impl<T: Element> Map<bool, T, T> for Where {
    type Out = T;

    #[inline(always)]
    fn apply<const FMA: bool>(&self, mask: bool, yes: T, no: T) -> T {
        core::hint::select_unpredictable(mask, yes, no)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct MaskedFill<T>(T);

impl<T: Element> Map<T, bool> for MaskedFill<T> {
    type Out = T;

    #[inline(always)]
    fn apply<const FMA: bool>(&self, x: T, mask: bool, (): ()) -> T {
        core::hint::select_unpredictable(mask, self.0, x)
    }
}

#[cfg(feature = "std")]
#[derive(Clone, Copy, Debug)]
pub(crate) struct ZeroWhere;

#[cfg(feature = "std")]
impl<T: Element> Map<T, bool> for ZeroWhere {
    type Out = T;

    #[inline(always)]
    fn apply<const FMA: bool>(&self, x: T, mask: bool, (): ()) -> T {
        select(mask, T::from_bool(false), x)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Clamp<T>(pub [T; 2]);

impl<T: Ordered> Map<T> for Clamp<T> {
    type Out = T;

    #[inline(always)]
    fn apply<const FMA: bool>(&self, x: T, (): (), (): ()) -> T {
        x.max_or_nan(self.0[0]).min_or_nan(self.0[1])
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LeakyRelu<T>(pub T);

impl<T: Real> Map<T> for LeakyRelu<T> {
    type Out = T;

    #[inline(always)]
    fn apply<const FMA: bool>(&self, x: T, (): (), (): ()) -> T {
        select(x.key() < T::zero().key(), x.wrapping_mul(self.0), x)
    }
}

impl_to_op! {
    [] Where: |_| Op::Select;
    [T: Element] MaskedFill<T>: |MaskedFill(value)| elementwise::MaskedFill(Literal::scalar(value));
    [] ZeroWhere: |_| elementwise::ZeroWhere;
    [T: Element] Clamp<T>: |Clamp(bounds)| elementwise::Clamp(bounds.map(Literal::scalar));
    [T: Element] LeakyRelu<T>: |LeakyRelu(slope)| elementwise::LeakyRelu(Literal::scalar(slope));
}
