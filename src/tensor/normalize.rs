//! Softmax and the norms.

use super::apply::AsTensor;
use super::binary;
use super::checks::{self, or_fail};
use super::tensor::Tensor;
use crate::backend::{Backend, impl_to_op};
use crate::cpu::{self, BatchNorm, ByRows, Map, Softmax, Standardize};
use crate::element::{Element, Float, Primitive};
use crate::error::{ShapeError, shape_error};
use crate::layout::AxisSet;
use crate::shape::rules::{AxesOf, AxisOf, SuffixOf};
use crate::shape::{Dim, Shape, op};

/// Ops that rescale a tensor over some axes, and keep its shape.
pub trait NormalizeOps<S: Shape, T: Element, B: Backend, W, O>: AsTensor<S, T, B> {
    /// `exp(x) / sum(exp(x))`, without overflow. Where all elements are -inf, it is NaN.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let p = tensor![1000.0, 1001.0].softmax::<Axis<0>>();
    /// assert!(p.allclose(&tensor![0.26894, 0.73106], 1e-5));
    /// ```
    #[inline(always)]
    #[track_caller]
    fn softmax<Ax: AxesOf<S, W, op::softmax, Kept = O>>(&self) -> Tensor<S, T, B>
    where
        T: Float,
        O: Shape,
    {
        self.tensor().compute_softmax::<O, false>(Ax::AXES)
    }

    /// The logarithm of [`softmax`](Self::softmax), which stays finite where that is 0.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![0.0, 1000.0].log_softmax::<Axis<0>>(), [-1000.0, 0.0]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn log_softmax<Ax: AxesOf<S, W, op::log_softmax, Kept = O>>(&self) -> Tensor<S, T, B>
    where
        T: Float,
        O: Shape,
    {
        self.tensor().compute_softmax::<O, true>(Ax::AXES)
    }

    /// Batch norm with stored statistics: `(x - mean) / sqrt(var + eps) * weight + bias`, each
    /// with one value for each index of the channel axis `Ax`.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let [mean, var, weight, bias] = [tensor![1.0], tensor![4.0], tensor![10.0], tensor![0.5]];
    /// let y = tensor![[[1.0, 3.0]]].batch_norm::<Axis<1>>([&mean, &var], [&weight, &bias], 0.0);
    /// assert_eq!(y, [[[0.5, 10.5]]]);
    /// ```
    ///
    /// # Panics
    ///
    /// If a run-time number of channels differs, or if `eps` is negative or not finite.
    #[inline(always)]
    #[track_caller]
    fn batch_norm<Ax: AxisOf<S, W, op::batch_norm, Dim = O>>(
        &self,
        [mean, var]: [&Tensor<(O,), T, B>; 2],
        [weight, bias]: [&Tensor<(O,), T, B>; 2],
        eps: f64,
    ) -> Tensor<S, T, B>
    where
        T: Float,
        O: Dim,
    {
        let x = self.tensor();
        or_fail!(check_eps("batch_norm", eps));
        for operand in [mean, var, weight, bias] {
            or_fail!(checks::matches(
                "batch_norm",
                x.named(),
                Ax::INDEX,
                operand.named()
            ));
        }
        let scale =
            weight.apply_binary::<(O,), (O,), _, _>("batch_norm", Scale(eps), var.as_operand());
        // The kernel computes `(x - mean) / 2`, so `scale` is doubled.
        let scale = Tensor::<(O,), _, B>::apply_operator("batch_norm", binary::Add, &scale, &scale);
        let coefficients = [mean.to_native(), scale, bias.to_native()];
        x.apply_kernel(
            "batch_norm",
            BatchNorm { axis: Ax::INDEX },
            (
                &[x.as_operand().data],
                &coefficients
                    .each_ref()
                    .map(|channels| channels.as_operand().data),
            ),
            x.named().sizes,
        )
    }
}

#[inline(always)]
pub(crate) fn check_eps(op: &str, eps: f64) -> Result<(), ShapeError> {
    if (0.0..f64::INFINITY).contains(&eps) {
        return Ok(());
    }
    shape_error!(InvalidArgument: "{op}: eps must be finite and not negative, got {eps:?}")
}

/// `weight / sqrt(var + eps)`. The field is `eps`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scale(pub f64);

impl<T: Float> Map<T, T> for Scale {
    type Out = T::Native;

    #[inline(always)]
    fn apply<const FMA: bool>(&self, weight: T, var: T, (): ()) -> T::Native {
        weight.widen() / num_traits::Float::sqrt(var.widen() + T::Native::from_f64(self.0))
    }
}

impl<S: Shape, T: Element, B: Backend, W, O> NormalizeOps<S, T, B, W, O> for Tensor<S, T, B> {}

impl<S: Shape, T: Float, B: Backend> Tensor<S, T, B> {
    /// `(x - mean) / sqrt(var + eps) * weight + bias`, over as many last axes as `weight` has.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let y = tensor![[1.0, 3.0]].layer_norm(&tensor![1.0, 2.0], &tensor![0.0, 0.5], 0.0);
    /// assert_eq!(y, [[-1.0, 2.5]]);
    /// ```
    ///
    /// # Panics
    ///
    /// If a run-time dim has another size in `weight` or `bias`, or if `eps` is negative or not finite.
    #[inline(always)]
    #[track_caller]
    pub fn layer_norm<Row: Shape + SuffixOf<S, op::layer_norm>>(
        &self,
        weight: &Tensor<Row, T, B>,
        bias: &Tensor<Row, T, B>,
        eps: f64,
    ) -> Self {
        or_fail!(check_eps("layer_norm", eps));
        self.standardize("layer_norm", Standardize::<true> { eps }, [weight, bias])
    }

    /// `x / sqrt(mean(x²) + eps) * weight`, over as many last axes as `weight` has.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[2.0, -2.0]].rms_norm(&tensor![1.0, 3.0], 0.0), [[1.0, -3.0]]);
    /// ```
    ///
    /// # Panics
    ///
    /// If a run-time dim has another size in `weight`, or if `eps` is negative or not finite.
    #[inline(always)]
    #[track_caller]
    pub fn rms_norm<Row: Shape + SuffixOf<S, op::rms_norm>>(
        &self,
        weight: &Tensor<Row, T, B>,
        eps: f64,
    ) -> Self {
        or_fail!(check_eps("rms_norm", eps));
        self.standardize("rms_norm", Standardize::<false> { eps }, [weight, weight])
    }

    #[inline(always)]
    #[track_caller]
    fn standardize<Row: Shape, const CENTRED: bool>(
        &self,
        name: &str,
        op: Standardize<CENTRED>,
        weights: [&Tensor<Row, T, B>; 2],
    ) -> Self {
        if const { !Row::IS_STATIC } {
            for weight in weights {
                or_fail!(checks::matches(
                    name,
                    self.named(),
                    S::RANK - Row::RANK,
                    weight.named()
                ));
            }
        }
        let operands = [
            self.as_operand().data,
            weights[0].as_operand().data,
            weights[1].as_operand().data,
        ];
        self.apply_kernel::<S, T, _>(
            name,
            ByRows {
                op,
                axes: Row::RANK,
            },
            (&operands, &[]),
            self.named().sizes,
        )
    }

    #[inline(always)]
    #[track_caller]
    fn compute_softmax<Kept: Shape, const LOG: bool>(&self, axes: AxisSet) -> Self {
        if axes.is_trailing(S::RANK) {
            return self.apply_unary_kernel(
                "softmax",
                ByRows {
                    op: Softmax::<LOG>,
                    axes: axes.len(),
                },
                self.named().sizes,
            );
        }
        // Non-contiguous rows vectorise better across rows, as the decomposed ops do.
        let x = self.to_native();
        let maximum = x.apply_reduction::<Kept, _>(cpu::Max, axes, true);
        let shifted = Tensor::<S, _, B>::apply_operator("softmax", binary::Sub, x, maximum);
        let exponentials = shifted.exp();
        Self::from_native(if const { LOG } {
            let logarithms = exponentials.apply_reduction::<Kept, _>(cpu::LogSum, axes, true);
            Tensor::apply_operator("log_softmax", binary::Sub, shifted, logarithms)
        } else {
            let sums = exponentials.apply_reduction::<Kept, _>(cpu::Sum, axes, true);
            Tensor::apply_operator("softmax", binary::Div, exponentials, sums)
        })
    }

    /// Casts a 16-bit float to `f32`, so that a chain of ops rounds only once.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn to_native(&self) -> Tensor<S, T::Native, B> {
        self.cast()
    }

    #[inline(always)]
    pub(crate) fn from_native(wide: Tensor<S, T::Native, B>) -> Self {
        wide.cast()
    }
}

impl_to_op! { [] Scale: |Scale(eps)| crate::ir::elementwise::NormScale(eps.into()); }
