//! Splitting an axis in two, and merging two into one.

use super::apply::AsTensor;
use super::checks::or_fail;
use super::tensor::Tensor;
use crate::backend::Backend;
use crate::element::Element;
use crate::error::{ShapeError, shape_error};
use crate::layout::{SizeRule, Sizes, View};
use crate::shape::factor_sizes::{merge_factors, split_first_factor};
use crate::shape::rules::{AxisOf, AxisParts, Factors, MergeAxes, ProductOf, Splice};
use crate::shape::{Dim, NamedSizes, Shape, op};
use core::ops::Range;

impl<S: Shape, T: Element, B: Backend> Tensor<S, T, B> {
    /// A reshape that replaces `axes` by `N` new axes. `compute_sizes` maps the old sizes to the
    /// new ones.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn regroup_axes<O: Shape, const N: usize>(
        &self,
        op: &str,
        axes: Range<usize>,
        is_given: bool,
        compute_sizes: impl FnOnce(&[usize]) -> [usize; N],
    ) -> Tensor<O, T, B> {
        if const { S::IS_STATIC && O::IS_STATIC } {
            return self.apply_view(op, const { &View::Reshape(O::SIZES) });
        }
        let new_sizes = compute_sizes(&self.named().sizes[axes.clone()]);
        let view = or_fail!(make_regroup_view(
            op,
            self.named(),
            axes.clone(),
            &new_sizes
        ));
        let result = self.apply_view_by(op, &view, SizeRule::splice(axes.clone(), N, is_given));
        if const { N == 1 && O::HAS_PRODUCT } {
            return result.with_factors_on(axes.start, || {
                merge_factors(
                    O::DIMS[axes.start],
                    axes.clone().map(|axis| self.describe_merged_axis(axis)),
                )
            });
        }
        result
    }

    /// Splits an axis whose dim is the product of two run-time dims.
    #[track_caller]
    fn split_product<O: Shape>(&self, axis: usize) -> Tensor<O, T, B> {
        let Some(factors) = self.read_factors(axis) else {
            return Tensor::from_error(ShapeError::new(format_args!(
                "split: {} does not have the sizes of the factors of {}; pass them to `unflatten`",
                self.named(),
                self.named().axis(axis)
            )));
        };
        let (sizes, inner_factors) = split_first_factor(factors);
        self.regroup_axes::<O, 2>("split", axis..axis + 1, true, |_| sizes)
            .with_factors_on(axis + 1, || inner_factors)
    }
}

/// Checks the element count of `axes`, which the view cannot do: an empty tensor reshapes to any
/// empty shape.
fn make_regroup_view(
    op: &str,
    x: NamedSizes,
    axes: Range<usize>,
    new_sizes: &[usize],
) -> Result<View, ShapeError> {
    let old_sizes = &x.sizes[axes.clone()];
    if Sizes::checked(op, new_sizes)?.count() != old_sizes.iter().product::<usize>() {
        return shape_error!("{op}: the sizes {old_sizes:?} of {x} cannot become {new_sizes:?}");
    }
    Ok(View::Reshape(x.sizes.splice(axes, new_sizes)))
}

/// Reshapes of one or two axes. Unlike `reshape`, they need at most one bound in generic code.
///
/// # Panics
///
/// Each panics if the product of the run-time parts differs from the size of the merged axis.
pub trait RegroupOps<S: Shape, T: Element, B: Backend, W, O>: AsTensor<S, T, B> {
    /// Splits an axis into `Outer` times `Inner`. Both can be run-time dims only if its dim is their product.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1, 2, 3, 4].split::<Axis<0>, Dyn, dim![2]>(), [[1, 2], [3, 4]]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn split<Ax: AxisOf<S, W, op::split>, Outer: Dim, Inner: Dim>(&self) -> Tensor<O, T, B>
    where
        W: AxisParts<S, Ax, op::split, Dim: Factors<Outer, Inner>>,
        W::Before: Splice<(Outer, Inner), W::After, op::split, Out = O>,
        O: Shape,
    {
        let x = self.tensor();
        if const { Outer::STATIC.is_none() && Inner::STATIC.is_none() } {
            return x.split_product(Ax::INDEX);
        }
        x.regroup_axes("split", Ax::INDEX..Ax::INDEX + 1, false, |old_sizes| {
            let infer_size = |other: Option<usize>| {
                other
                    .and_then(|other| old_sizes[0].checked_div(other))
                    .unwrap_or(0)
            };
            [
                Outer::STATIC.unwrap_or(infer_size(Inner::STATIC)),
                Inner::STATIC.unwrap_or(infer_size(Outer::STATIC)),
            ]
        })
        .with_factors_on(Ax::INDEX + 1, || {
            x.get_inner_factors(Ax::INDEX, Outer::INFO, Inner::INFO)
        })
    }

    /// Merges an axis and the one after it into `New`.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// dims! { Pixel = 4 }
    /// assert_eq!(tensor![[1, 2], [3, 4]].merge::<Axis<0>, Pixel>().shape(), (Pixel,));
    /// ```
    #[inline(always)]
    #[track_caller]
    fn merge<Ax: AxisOf<S, W, op::merge>, New: Dim>(&self) -> Tensor<O, T, B>
    where
        S: MergeAxes<Ax, New, W, Out = O>,
        O: Shape,
    {
        self.tensor()
            .regroup_axes("merge", Ax::INDEX..Ax::INDEX + 2, false, |old_sizes| {
                [old_sizes[0] * old_sizes[1]]
            })
    }
}

impl<S: Shape, T: Element, B: Backend, W, O> RegroupOps<S, T, B, W, O> for Tensor<S, T, B> {}

/// A split whose parts are values.
pub trait UnflattenOps<S: Shape, T: Element, B: Backend, Outer: Dim, Inner: Dim, W, O>:
    AsTensor<S, T, B>
{
    /// Splits an axis into two dims, which may both be run-time ones.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// dims! { Batch; Seq }
    /// assert_eq!(zeros([6]).unflatten::<Axis<0>>((Batch(2), Seq(3))).sizes(), [2, 3]);
    /// ```
    ///
    /// # Panics
    ///
    /// If the sizes do not multiply to that of the axis.
    #[inline(always)]
    #[track_caller]
    fn unflatten<Ax: AxisOf<S, W, op::unflatten>>(
        &self,
        (outer, inner): (Outer, Inner),
    ) -> Tensor<O, T, B>
    where
        W: AxisParts<S, Ax, op::unflatten, Dim: ProductOf<Outer, Inner>>,
        W::Before: Splice<(Outer, Inner), W::After, op::unflatten, Out = O>,
        O: Shape,
    {
        self.tensor()
            .regroup_axes("unflatten", Ax::INDEX..Ax::INDEX + 1, true, |_| {
                [outer.size(), inner.size()]
            })
            .with_factors_on(Ax::INDEX, || outer.get_factor_sizes())
            .with_factors_on(Ax::INDEX + 1, || inner.get_factor_sizes())
    }
}

impl<S: Shape, T: Element, B: Backend, Outer: Dim, Inner: Dim, W, O>
    UnflattenOps<S, T, B, Outer, Inner, W, O> for Tensor<S, T, B>
{
}
