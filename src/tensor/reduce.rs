//! Reductions. Each signature is written out, because an error inside a macro is twice as long.

use super::apply::AsTensor;
use super::checks::{self, result_sizes};
use super::tensor::Tensor;
use crate::backend::{Backend, ToOp};
use crate::cpu::{self, ArgExtreme, Fold, Reduce};
use crate::element::{Element, Field, Ordered, Primitive};
use crate::error::ShapeError;
use crate::layout::AxisSet;
use crate::shape::rules::AxesOf;
use crate::shape::{Shape, op};

/// Reductions over one axis or a tuple of axes, by position or by name.
///
/// ```
/// # use shapewise::prelude::*;
/// dims! { Day; Hour = 24; City = 3 }
/// let rain = ones((Day(7), Hour, City));
/// assert_eq!(rain.sum::<(Day, Hour)>(), [168.0; 3]);
/// ```
pub trait ReduceOps<S: Shape, T: Element, B: Backend, W, O>: AsTensor<S, T, B> {
    /// The sum. Its rounding error grows as the logarithm of the count, on every axis.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1u8, 4], [3, 2]].sum::<Axis<1>>(), [5, 5]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn sum<Ax: AxesOf<S, W, op::sum, Reduced = O>>(&self) -> Tensor<O, T::Total, B>
    where
        O: Shape,
    {
        self.tensor().apply_reduction(cpu::Sum, Ax::AXES, false)
    }

    /// [`sum`](Self::sum), keeping the reduced axes with size 1.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1u8, 4], [3, 2]].sum_keepdim::<Axis<1>>(), [[5], [5]]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn sum_keepdim<Ax: AxesOf<S, W, op::sum, Kept = O>>(&self) -> Tensor<O, T::Total, B>
    where
        O: Shape,
    {
        self.tensor().apply_reduction(cpu::Sum, Ax::AXES, true)
    }

    /// The arithmetic mean: NaN for no elements.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1.0, 4.0], [3.0, 2.0]].mean::<Axis<1>>(), [2.5, 2.5]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn mean<Ax: AxesOf<S, W, op::mean, Reduced = O>>(&self) -> Tensor<O, T, B>
    where
        T: Field,
        O: Shape,
    {
        self.tensor().apply_reduction(cpu::Mean, Ax::AXES, false)
    }

    /// [`mean`](Self::mean), keeping the reduced axes with size 1.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1.0, 4.0], [3.0, 2.0]].mean_keepdim::<Axis<1>>(), [[2.5], [2.5]]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn mean_keepdim<Ax: AxesOf<S, W, op::mean, Kept = O>>(&self) -> Tensor<O, T, B>
    where
        T: Field,
        O: Shape,
    {
        self.tensor().apply_reduction(cpu::Mean, Ax::AXES, true)
    }

    /// The largest element: NaN if there is one, and the lowest value for no elements.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 4], [3, 2]].max::<Axis<1>>(), [4, 3]);
    /// ```
    #[doc(alias = "amax")]
    #[inline(always)]
    #[track_caller]
    fn max<Ax: AxesOf<S, W, op::max, Reduced = O>>(&self) -> Tensor<O, T, B>
    where
        T: Ordered,
        O: Shape,
    {
        self.tensor().apply_reduction(cpu::Max, Ax::AXES, false)
    }

    /// [`max`](Self::max), keeping the reduced axes with size 1.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 4], [3, 2]].max_keepdim::<Axis<1>>(), [[4], [3]]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn max_keepdim<Ax: AxesOf<S, W, op::max, Kept = O>>(&self) -> Tensor<O, T, B>
    where
        T: Ordered,
        O: Shape,
    {
        self.tensor().apply_reduction(cpu::Max, Ax::AXES, true)
    }

    /// The smallest element: NaN if there is one, and the highest value for no elements.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 4], [3, 2]].min::<Axis<1>>(), [1, 2]);
    /// ```
    #[doc(alias = "amin")]
    #[inline(always)]
    #[track_caller]
    fn min<Ax: AxesOf<S, W, op::min, Reduced = O>>(&self) -> Tensor<O, T, B>
    where
        T: Ordered,
        O: Shape,
    {
        self.tensor().apply_reduction(cpu::Min, Ax::AXES, false)
    }

    /// [`min`](Self::min), keeping the reduced axes with size 1.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 4], [3, 2]].min_keepdim::<Axis<1>>(), [[1], [2]]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn min_keepdim<Ax: AxesOf<S, W, op::min, Kept = O>>(&self) -> Tensor<O, T, B>
    where
        T: Ordered,
        O: Shape,
    {
        self.tensor().apply_reduction(cpu::Min, Ax::AXES, true)
    }

    /// The index of the first NaN, or else of the first largest element. Over several axes, it is
    /// the flattened row-major index.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 4], [3, 2]].argmax::<Axis<1>>(), [1, 0]);
    /// ```
    ///
    /// # Panics
    ///
    /// If the axes have no elements.
    #[inline(always)]
    #[track_caller]
    fn argmax<Ax: AxesOf<S, W, op::argmax, Reduced = O>>(&self) -> Tensor<O, i64, B>
    where
        T: Ordered,
        O: Shape,
    {
        self.tensor()
            .apply_arg_reduction("argmax", cpu::Max, Ax::AXES, false)
    }

    /// [`argmax`](Self::argmax), keeping the reduced axes with size 1.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 4], [3, 2]].argmax_keepdim::<Axis<1>>(), [[1], [0]]);
    /// ```
    ///
    /// # Panics
    ///
    /// If the reduced axes have no elements.
    #[inline(always)]
    #[track_caller]
    fn argmax_keepdim<Ax: AxesOf<S, W, op::argmax, Kept = O>>(&self) -> Tensor<O, i64, B>
    where
        T: Ordered,
        O: Shape,
    {
        self.tensor()
            .apply_arg_reduction("argmax", cpu::Max, Ax::AXES, true)
    }

    /// The index of the first NaN, or else of the first smallest element.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 4], [3, 2]].argmin::<Axis<1>>(), [0, 1]);
    /// ```
    ///
    /// # Panics
    ///
    /// If the axes have no elements.
    #[inline(always)]
    #[track_caller]
    fn argmin<Ax: AxesOf<S, W, op::argmin, Reduced = O>>(&self) -> Tensor<O, i64, B>
    where
        T: Ordered,
        O: Shape,
    {
        self.tensor()
            .apply_arg_reduction("argmin", cpu::Min, Ax::AXES, false)
    }

    /// [`argmin`](Self::argmin), keeping the reduced axes with size 1.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 4], [3, 2]].argmin_keepdim::<Axis<1>>(), [[0], [1]]);
    /// ```
    ///
    /// # Panics
    ///
    /// If the reduced axes have no elements.
    #[inline(always)]
    #[track_caller]
    fn argmin_keepdim<Ax: AxesOf<S, W, op::argmin, Kept = O>>(&self) -> Tensor<O, i64, B>
    where
        T: Ordered,
        O: Shape,
    {
        self.tensor()
            .apply_arg_reduction("argmin", cpu::Min, Ax::AXES, true)
    }

    /// The product: 1 for no elements.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1u8, 4], [30, 20]].prod::<Axis<1>>(), [4, 600]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn prod<Ax: AxesOf<S, W, op::prod, Reduced = O>>(&self) -> Tensor<O, T::Total, B>
    where
        O: Shape,
    {
        self.tensor().apply_reduction(cpu::Prod, Ax::AXES, false)
    }

    /// [`prod`](Self::prod), keeping the reduced axes with size 1.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1u8, 4], [30, 20]].prod_keepdim::<Axis<1>>(), [[4], [600]]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn prod_keepdim<Ax: AxesOf<S, W, op::prod, Kept = O>>(&self) -> Tensor<O, T::Total, B>
    where
        O: Shape,
    {
        self.tensor().apply_reduction(cpu::Prod, Ax::AXES, true)
    }

    /// Whether some element is not zero.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[true, false], [false, false]].any::<Axis<1>>(), [true, false]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn any<Ax: AxesOf<S, W, op::any, Reduced = O>>(&self) -> Tensor<O, bool, B>
    where
        T: Primitive,
        O: Shape,
    {
        self.tensor().apply_reduction(cpu::Any, Ax::AXES, false)
    }

    /// [`any`](Self::any), keeping the reduced axes with size 1.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[true, false], [false, false]].any_keepdim::<Axis<1>>(), [[true], [false]]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn any_keepdim<Ax: AxesOf<S, W, op::any, Kept = O>>(&self) -> Tensor<O, bool, B>
    where
        T: Primitive,
        O: Shape,
    {
        self.tensor().apply_reduction(cpu::Any, Ax::AXES, true)
    }

    /// Whether no element is zero.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 0]].all::<Axis<1>>(), [true, false]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn all<Ax: AxesOf<S, W, op::all, Reduced = O>>(&self) -> Tensor<O, bool, B>
    where
        T: Primitive,
        O: Shape,
    {
        self.tensor().apply_reduction(cpu::All, Ax::AXES, false)
    }

    /// [`all`](Self::all), keeping the reduced axes with size 1.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 0]].all_keepdim::<Axis<1>>(), [[true], [false]]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn all_keepdim<Ax: AxesOf<S, W, op::all, Kept = O>>(&self) -> Tensor<O, bool, B>
    where
        T: Primitive,
        O: Shape,
    {
        self.tensor().apply_reduction(cpu::All, Ax::AXES, true)
    }

    /// The number of elements that are not zero.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 0]].count_nonzero::<Axis<1>>(), [2, 1]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn count_nonzero<Ax: AxesOf<S, W, op::count_nonzero, Reduced = O>>(&self) -> Tensor<O, i64, B>
    where
        T: Primitive,
        O: Shape,
    {
        self.tensor()
            .apply_reduction(cpu::CountNonzero, Ax::AXES, false)
    }

    /// [`count_nonzero`](Self::count_nonzero), keeping the reduced axes with size 1.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 0]].count_nonzero_keepdim::<Axis<1>>(), [[2], [1]]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn count_nonzero_keepdim<Ax: AxesOf<S, W, op::count_nonzero, Kept = O>>(
        &self,
    ) -> Tensor<O, i64, B>
    where
        T: Primitive,
        O: Shape,
    {
        self.tensor()
            .apply_reduction(cpu::CountNonzero, Ax::AXES, true)
    }
}

impl<S: Shape, T: Element, B: Backend, W, O> ReduceOps<S, T, B, W, O> for Tensor<S, T, B> {}

impl<S: Shape, T: Element, B: Backend> Tensor<S, T, B> {
    /// [`sum`](ReduceOps::sum) over every axis.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1u8, 4], [3, 2]].sum_all().item(), 10);
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn sum_all(&self) -> Tensor<(), T::Total, B> {
        self.apply_reduction(cpu::Sum, AxisSet::range(0..S::RANK), false)
    }

    /// [`mean`](ReduceOps::mean) over every axis.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1.0, 4.0], [3.0, 2.0]].mean_all().item(), 2.5);
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn mean_all(&self) -> Tensor<(), T, B>
    where
        T: Field,
    {
        self.apply_reduction(cpu::Mean, AxisSet::range(0..S::RANK), false)
    }

    /// [`max`](ReduceOps::max) over every axis.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 4], [3, 2]].max_all().item(), 4);
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn max_all(&self) -> Tensor<(), T, B>
    where
        T: Ordered,
    {
        self.apply_reduction(cpu::Max, AxisSet::range(0..S::RANK), false)
    }

    /// [`min`](ReduceOps::min) over every axis.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 4], [3, 2]].min_all().item(), 1);
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn min_all(&self) -> Tensor<(), T, B>
    where
        T: Ordered,
    {
        self.apply_reduction(cpu::Min, AxisSet::range(0..S::RANK), false)
    }

    /// [`argmax`](ReduceOps::argmax) over every axis.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 4], [3, 2]].argmax_all().item(), 1);
    /// ```
    ///
    /// # Panics
    ///
    /// If the reduced axes have no elements.
    #[inline(always)]
    #[track_caller]
    pub fn argmax_all(&self) -> Tensor<(), i64, B>
    where
        T: Ordered,
    {
        self.apply_arg_reduction("argmax", cpu::Max, AxisSet::range(0..S::RANK), false)
    }

    /// [`argmin`](ReduceOps::argmin) over every axis.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 4], [3, 2]].argmin_all().item(), 0);
    /// ```
    ///
    /// # Panics
    ///
    /// If the reduced axes have no elements.
    #[inline(always)]
    #[track_caller]
    pub fn argmin_all(&self) -> Tensor<(), i64, B>
    where
        T: Ordered,
    {
        self.apply_arg_reduction("argmin", cpu::Min, AxisSet::range(0..S::RANK), false)
    }

    /// [`prod`](ReduceOps::prod) over every axis.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1u8, 4], [30, 20]].prod_all().item(), 2400);
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn prod_all(&self) -> Tensor<(), T::Total, B> {
        self.apply_reduction(cpu::Prod, AxisSet::range(0..S::RANK), false)
    }

    /// [`any`](ReduceOps::any) over every axis.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[true, false], [false, false]].any_all().item(), true);
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn any_all(&self) -> Tensor<(), bool, B>
    where
        T: Primitive,
    {
        self.apply_reduction(cpu::Any, AxisSet::range(0..S::RANK), false)
    }

    /// [`all`](ReduceOps::all) over every axis.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 0]].all_all().item(), false);
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn all_all(&self) -> Tensor<(), bool, B>
    where
        T: Primitive,
    {
        self.apply_reduction(cpu::All, AxisSet::range(0..S::RANK), false)
    }

    /// [`count_nonzero`](ReduceOps::count_nonzero) over every axis.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 0]].count_nonzero_all().item(), 3);
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn count_nonzero_all(&self) -> Tensor<(), i64, B>
    where
        T: Primitive,
    {
        self.apply_reduction(cpu::CountNonzero, AxisSet::range(0..S::RANK), false)
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn apply_reduction<O: Shape, F: Fold<T>>(
        &self,
        fold: F,
        axes: AxisSet,
        keepdim: bool,
    ) -> Tensor<O, F::Out, B>
    where
        Reduce<F>: ToOp,
    {
        let sizes = result_sizes!(O, [], Ok(checks::reduce(self.named().sizes, axes, keepdim)));
        self.apply_unary_kernel("reduce", Reduce::new(fold, axes), sizes)
    }

    #[inline(always)]
    #[track_caller]
    fn apply_arg_reduction<O: Shape, Extremum>(
        &self,
        name: &str,
        extremum: Extremum,
        axes: AxisSet,
        keepdim: bool,
    ) -> Tensor<O, i64, B>
    where
        ArgExtreme<Extremum>: Fold<T, Out = i64>,
        Reduce<ArgExtreme<Extremum>>: ToOp,
    {
        if self.named().sizes.without(axes.complement()).count() == 0 {
            return Tensor::from_error(ShapeError::new(format_args!(
                "{name}: {} has no elements on those axes",
                self.named()
            )));
        }
        self.apply_reduction(ArgExtreme(extremum), axes, keepdim)
    }
}
