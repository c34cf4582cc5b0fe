//! Reductions of floats that need more than a single fold.

use super::apply::AsTensor;
use super::checks::{self, result_sizes};
use super::tensor::Tensor;
use crate::backend::{Backend, ToOp, impl_to_op};
use crate::cpu::{self, FromMoments, Map, Statistic, Variance};
use crate::element::math::{exp, select};
use crate::element::{Element, Float};
#[cfg(feature = "std")]
use crate::ir::elementwise;
use crate::layout::{AxisSet, MAX_RANK, SizeRule, Sizes, View};
use crate::shape::rules::AxesOf;
use crate::shape::{Shape, op};
use num_traits::{Float as _, Zero};

/// Statistics over one axis or a tuple of axes.
pub trait StatisticsOps<S: Shape, T: Element, B: Backend, W, O>: AsTensor<S, T, B> {
    /// The mean squared deviation from the mean, as in NumPy. A large mean does not reduce the
    /// accuracy.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1.0, 3.0], [3.0, 1.0]].var::<Axis<1>>(), [1.0, 1.0]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn var<Ax: AxesOf<S, W, op::var, Reduced = O>>(&self) -> Tensor<O, T, B>
    where
        T: Float,
        O: Shape,
    {
        self.tensor()
            .compute_variance::<Ax::Kept, _, false>(Ax::AXES, false, 0)
    }

    /// [`var`](Self::var), keeping the reduced axes with size 1.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1.0, 3.0], [3.0, 1.0]].var_keepdim::<Axis<1>>(), [[1.0], [1.0]]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn var_keepdim<Ax: AxesOf<S, W, op::var, Kept = O>>(&self) -> Tensor<O, T, B>
    where
        T: Float,
        O: Shape,
    {
        self.tensor()
            .compute_variance::<O, _, false>(Ax::AXES, true, 0)
    }

    /// The square root of [`var`](Self::var).
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1.0, 5.0], [5.0, 1.0]].std::<Axis<1>>(), [2.0, 2.0]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn std<Ax: AxesOf<S, W, op::std, Reduced = O>>(&self) -> Tensor<O, T, B>
    where
        T: Float,
        O: Shape,
    {
        self.tensor()
            .compute_variance::<Ax::Kept, _, true>(Ax::AXES, false, 0)
    }

    /// [`std`](Self::std), keeping the reduced axes with size 1.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1.0, 5.0], [5.0, 1.0]].std_keepdim::<Axis<1>>(), [[2.0], [2.0]]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn std_keepdim<Ax: AxesOf<S, W, op::std, Kept = O>>(&self) -> Tensor<O, T, B>
    where
        T: Float,
        O: Shape,
    {
        self.tensor()
            .compute_variance::<O, _, true>(Ax::AXES, true, 0)
    }

    /// The Euclidean norm.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[3.0, 4.0], [0.0, 0.0]].norm::<Axis<1>>(), [5.0, 0.0]);
    /// ```
    #[doc(alias = "vector_norm")]
    #[inline(always)]
    #[track_caller]
    fn norm<Ax: AxesOf<S, W, op::norm, Reduced = O>>(&self) -> Tensor<O, T, B>
    where
        T: Float,
        O: Shape,
    {
        self.tensor().apply_reduction(cpu::Norm, Ax::AXES, false)
    }

    /// [`norm`](Self::norm), keeping the reduced axes with size 1.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[3.0, 4.0], [0.0, 0.0]].norm_keepdim::<Axis<1>>(), [[5.0], [0.0]]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn norm_keepdim<Ax: AxesOf<S, W, op::norm, Kept = O>>(&self) -> Tensor<O, T, B>
    where
        T: Float,
        O: Shape,
    {
        self.tensor().apply_reduction(cpu::Norm, Ax::AXES, true)
    }

    /// `log(sum(exp(x)))`, without overflow.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[900.0, 0.0], [0.0, 800.0]].logsumexp::<Axis<1>>(), [900.0, 800.0]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn logsumexp<Ax: AxesOf<S, W, op::logsumexp, Reduced = O>>(&self) -> Tensor<O, T, B>
    where
        T: Float,
        O: Shape,
    {
        self.tensor()
            .compute_logsumexp::<Ax::Kept, _>(Ax::AXES, false)
    }

    /// [`logsumexp`](Self::logsumexp), keeping the reduced axes with size 1.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[900.0, 0.0], [0.0, 800.0]].logsumexp_keepdim::<Axis<1>>(), [[900.0], [800.0]]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn logsumexp_keepdim<Ax: AxesOf<S, W, op::logsumexp, Kept = O>>(&self) -> Tensor<O, T, B>
    where
        T: Float,
        O: Shape,
    {
        self.tensor().compute_logsumexp::<O, _>(Ax::AXES, true)
    }

    /// [`var`](Self::var) with `count - correction` as the divisor. PyTorch's default is 1.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1.0, 3.0, 5.0].var_with::<Axis<0>>(1).item(), 4.0);
    /// ```
    #[doc(alias = "ddof")]
    #[inline(always)]
    #[track_caller]
    fn var_with<Ax: AxesOf<S, W, op::var, Reduced = O>>(&self, correction: usize) -> Tensor<O, T, B>
    where
        T: Float,
        O: Shape,
    {
        self.tensor()
            .compute_variance::<Ax::Kept, _, false>(Ax::AXES, false, correction)
    }

    /// [`std`](Self::std) with `count - correction` as the divisor. PyTorch's default is 1.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1.0, 3.0, 5.0].std_with::<Axis<0>>(1).item(), 2.0);
    /// ```
    #[doc(alias = "ddof")]
    #[inline(always)]
    #[track_caller]
    fn std_with<Ax: AxesOf<S, W, op::std, Reduced = O>>(&self, correction: usize) -> Tensor<O, T, B>
    where
        T: Float,
        O: Shape,
    {
        self.tensor()
            .compute_variance::<Ax::Kept, _, true>(Ax::AXES, false, correction)
    }
}

impl<S: Shape, T: Element, B: Backend, W, O> StatisticsOps<S, T, B, W, O> for Tensor<S, T, B> {}

impl<S: Shape, T: Element, B: Backend> Tensor<S, T, B> {
    /// [`var`](StatisticsOps::var) over every axis.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1.0, 3.0], [3.0, 1.0]].var_all().item(), 1.0);
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn var_all(&self) -> Tensor<(), T, B>
    where
        T: Float,
    {
        self.compute_variance::<(), _, false>(AxisSet::range(0..S::RANK), false, 0)
    }

    /// [`std`](StatisticsOps::std) over every axis.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1.0, 5.0], [5.0, 1.0]].std_all().item(), 2.0);
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn std_all(&self) -> Tensor<(), T, B>
    where
        T: Float,
    {
        self.compute_variance::<(), _, true>(AxisSet::range(0..S::RANK), false, 0)
    }

    /// [`norm`](StatisticsOps::norm) over every axis.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[3.0, 4.0], [0.0, 0.0]].norm_all().item(), 5.0);
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn norm_all(&self) -> Tensor<(), T, B>
    where
        T: Float,
    {
        self.apply_reduction(cpu::Norm, AxisSet::range(0..S::RANK), false)
    }

    /// [`logsumexp`](StatisticsOps::logsumexp) over every axis.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[900.0, 0.0], [0.0, 800.0]].logsumexp_all().item(), 900.0);
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn logsumexp_all(&self) -> Tensor<(), T, B>
    where
        T: Float,
    {
        self.compute_logsumexp::<(), _>(AxisSet::range(0..S::RANK), false)
    }
}

/// `Kept` is the shape with the reduced axes kept at size 1, or `()` if they are all the axes.
impl<S: Shape, T: Float, B: Backend> Tensor<S, T, B> {
    #[inline(always)]
    #[track_caller]
    fn compute_variance<Kept: Shape, O: Shape, const ROOT: bool>(
        &self,
        axes: AxisSet,
        keepdim: bool,
        correction: usize,
    ) -> Tensor<O, T, B> {
        let mean = self.apply_reduction::<Kept, _>(cpu::WideMean, axes, Kept::RANK > 0);
        let squares = self
            .apply_binary::<Kept, S, _, _>("var", SquaredDifference, mean.as_operand())
            .apply_reduction::<O, _>(cpu::Sum, axes, keepdim);

        Tensor::from_native(self.compute_statistic(
            Variance::<ROOT> {
                correction,
                factor: 1.0,
            },
            axes,
            &[squares.as_operand().data, mean.as_operand().data],
            squares.named().sizes,
        ))
    }

    /// `sums` holds the sums of squared deviations over `axes` and, if those are centred, the means.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn compute_statistic<O: Shape, Stat: Statistic>(
        &self,
        statistic: Stat,
        axes: AxisSet,
        sums: &[B::Ref<'_, T::Native>],
        sizes: &Sizes,
    ) -> Tensor<O, T::Native, B>
    where
        FromMoments<Stat>: ToOp,
    {
        let kernel = FromMoments { statistic, axes };
        self.apply_kernel(
            "statistic",
            kernel,
            (&[self.as_operand().data], sums),
            sizes,
        )
    }

    #[inline(always)]
    #[track_caller]
    fn compute_logsumexp<Kept: Shape, O: Shape>(
        &self,
        axes: AxisSet,
        keepdim: bool,
    ) -> Tensor<O, T, B> {
        let maximum = self.apply_reduction::<Kept, _>(cpu::Max, axes, Kept::RANK > 0);
        let exponentials =
            self.apply_binary::<Kept, S, _, _>("logsumexp", ExpShifted, maximum.as_operand());
        let logarithms = exponentials.apply_reduction::<Kept, _>(cpu::LogSum, axes, Kept::RANK > 0);
        let sizes = result_sizes!(O, [], Ok(checks::reduce(self.named().sizes, axes, keepdim)));
        let mut groups = [AxisSet::NONE; MAX_RANK];
        let kept_axes = (0..S::RANK).filter(|&axis| keepdim || !axes.has(axis));
        groups
            .iter_mut()
            .zip(kept_axes)
            .for_each(|(group, axis)| *group = group.with(axis));
        maximum
            .apply_binary::<Kept, Kept, _, _>("logsumexp", AddMaximum, logarithms.as_operand())
            .apply_view_by(
                "logsumexp",
                &View::Reshape(*sizes),
                SizeRule::Regroup {
                    groups,
                    given: AxisSet::NONE,
                },
            )
    }
}

impl_to_op! {
    [] SquaredDifference: |_| elementwise::SquaredDifference;
    [] ExpShifted: |_| elementwise::ExpShifted;
    [] AddMaximum: |_| elementwise::AddMaximum;
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SquaredDifference;

impl<T: Float> Map<T, T::Native> for SquaredDifference {
    type Out = T::Native;

    #[inline(always)]
    fn apply<const FMA: bool>(&self, x: T, mean: T::Native, (): ()) -> T::Native {
        (x.widen() - mean) * (x.widen() - mean)
    }
}

/// The value to subtract before `exp`: `maximum` if it is finite, and otherwise 0, to avoid
/// `inf - inf`.
#[inline(always)]
fn compute_shift<T: Float>(maximum: T) -> T::Native {
    select(maximum.widen().is_finite(), maximum.widen(), Zero::zero())
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ExpShifted;

impl<T: Float> Map<T, T> for ExpShifted {
    type Out = T::Native;
    const COST: usize = 3;

    #[inline(always)]
    fn apply<const FMA: bool>(&self, x: T, maximum: T, (): ()) -> T::Native {
        exp::<_, FMA>(x.widen() - compute_shift(maximum))
    }
}

/// Undoes the shift of `ExpShifted` in a logarithm.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AddMaximum;

impl<T: Float> Map<T, T::Native> for AddMaximum {
    type Out = T;

    #[inline(always)]
    fn apply<const FMA: bool>(&self, maximum: T, logarithm: T::Native, (): ()) -> T {
        T::narrow(compute_shift(maximum) + logarithm)
    }
}
