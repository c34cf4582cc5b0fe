//! Losses. Each gives the mean over its examples.

use crate::backend::{Backend, impl_to_op};
use crate::cpu::{CheckProbabilities, FromMoments, Map, MeanSquare};
use crate::element::Float;
use crate::element::math::{Ieee, exp, ln, ln_1p, select};
use crate::ir::elementwise;
use crate::layout::{AxisSet, SizeRule, Sizes, View};
use crate::shape::{Axis, Shape};
use crate::tensor::checks::{self, or_fail};
use crate::tensor::{NormalizeOps, Tensor};

/// The mean of the squared differences.
///
/// ```
/// # use shapewise::{nn, prelude::*};
/// assert_eq!(nn::mse_loss(&tensor![1.0, 2.0], &tensor![1.0, 4.0]).item(), 2.0);
/// ```
///
/// # Panics
///
/// If a run-time dim has different sizes on the two sides.
#[track_caller]
pub fn mse_loss<S: Shape, T: Float, B: Backend>(
    output: &Tensor<S, T, B>,
    target: &Tensor<S, T, B>,
) -> Tensor<(), T, B> {
    let squares = (output.to_native() - target.to_native()).square().sum_all();
    let kernel = FromMoments {
        statistic: MeanSquare,
        axes: AxisSet::range(0..S::RANK),
    };
    let operands = [output.as_operand().data, target.as_operand().data];
    Tensor::from_native(output.apply_kernel(
        "mse_loss",
        kernel,
        (&operands, &[squares.as_operand().data]),
        &Sizes::SCALAR,
    ))
}

/// The cross-entropy of logits, whose last axis has the classes. An example whose label is
/// negative, such as PyTorch's -100, is ignored.
///
/// ```
/// # use shapewise::{nn, prelude::*};
/// let loss = nn::cross_entropy(&tensor![[0.0, 0.0], [9.0, 1.0]], &tensor![1, -100]);
/// assert!((loss.item() - 2f32.ln()).abs() < 1e-6);
/// ```
///
/// # Panics
///
/// If a label is not below the number of classes, or if a run-time dim differs.
#[track_caller]
pub fn cross_entropy<S: Shape, T: Float, B: Backend>(
    logits: &Tensor<S, T, B>,
    labels: &Tensor<S::DropLast, i64, B>,
) -> Tensor<(), T, B> {
    or_fail!(checks::matches(
        "cross_entropy",
        logits.named(),
        0,
        labels.named()
    ));
    let labels: Tensor<S::KeepLast, _, B> = labels.apply_view_by(
        "cross_entropy",
        &View::Reshape(logits.named().sizes.with(S::RANK - 1, 1)),
        SizeRule::splice(S::RANK - 1..S::RANK - 1, 1, false),
    );
    let log_likelihoods = logits
        .to_native()
        .log_softmax::<Axis<-1>>()
        .gather_along::<S::KeepLast>("cross_entropy", S::RANK - 1, labels.relu().as_operand());
    // The sum of the losses may overflow where their mean does not.
    let labelled_fraction = labels.ge(0).cast::<T::Native>().mean_all();
    Tensor::from_native(-log_likelihoods.zero_where(labels.lt(0)).mean_all() / labelled_fraction)
}

/// The cross-entropy of probabilities and targets from 0 to 1. As in PyTorch, a logarithm is at least -100.
/// [`binary_cross_entropy_with_logits`] is more accurate.
///
/// ```
/// # use shapewise::{nn, prelude::*};
/// assert!((nn::binary_cross_entropy(&tensor![0.5], &tensor![1.0]).item() - 2f32.ln()).abs() < 1e-6);
/// ```
///
/// # Panics
///
/// If a probability or a target is outside `0..=1` or NaN, or if a run-time dim has different sizes on the two
/// sides.
#[track_caller]
pub fn binary_cross_entropy<S: Shape, T: Float, B: Backend>(
    probabilities: &Tensor<S, T, B>,
    targets: &Tensor<S, T, B>,
) -> Tensor<(), T, B> {
    const NAME: &str = "binary_cross_entropy";
    let probabilities = probabilities.to_native().apply_unary_kernel::<S, _>(
        NAME,
        CheckProbabilities,
        probabilities.named().sizes,
    );
    let targets = targets.to_native().apply_unary_kernel::<S, _>(
        NAME,
        CheckProbabilities,
        targets.named().sizes,
    );
    let losses = probabilities.apply_binary::<S, S, _, _>(NAME, LogLoss, targets.as_operand());
    Tensor::from_native(losses.mean_all())
}

/// The binary cross-entropy of one probability and its target.
#[derive(Clone, Copy, Debug)]
struct LogLoss;

impl<F: Float + Ieee> Map<F, F> for LogLoss {
    type Out = F;
    const COST: usize = 10;

    #[inline(always)]
    fn apply<const FMA: bool>(&self, probability: F, target: F, (): ()) -> F {
        let limit = F::of(-100.0);
        let positive = ln::<_, FMA>(probability).max_or_nan(limit);
        let negative = ln_1p::<_, FMA>(-probability).max_or_nan(limit);
        F::zero() - target * positive - (F::one() - target) * negative
    }
}

/// [`binary_cross_entropy`] of the sigmoid of logits, without overflow.
///
/// ```
/// # use shapewise::{nn, prelude::*};
/// assert_eq!(nn::binary_cross_entropy_with_logits(&tensor![-500.0], &tensor![1.0]).item(), 500.0);
/// ```
///
/// # Panics
///
/// If a run-time dim has different sizes on the two sides.
#[track_caller]
pub fn binary_cross_entropy_with_logits<S: Shape, T: Float, B: Backend>(
    logits: &Tensor<S, T, B>,
    targets: &Tensor<S, T, B>,
) -> Tensor<(), T, B> {
    const NAME: &str = "binary_cross_entropy_with_logits";
    let losses = logits.to_native().apply_binary::<S, S, _, _>(
        NAME,
        LogisticLoss,
        targets.to_native().as_operand(),
    );
    Tensor::from_native(losses.mean_all())
}

/// The binary cross-entropy of one logit and its target, as a sum of two terms that do not cancel.
#[derive(Clone, Copy, Debug)]
struct LogisticLoss;

impl<F: Float + Ieee> Map<F, F> for LogisticLoss {
    type Out = F;
    const COST: usize = 8;

    #[inline(always)]
    fn apply<const FMA: bool>(&self, logit: F, target: F, (): ()) -> F {
        let slope = select(logit > F::zero(), F::one() - target, -target);
        // An infinite logit that agrees with its target has zero loss, not `0 * inf`.
        let linear = select(slope.is_zero(), F::zero(), slope * logit);
        linear + ln_1p::<_, FMA>(exp::<_, FMA>(-logit.abs()))
    }
}

impl_to_op! {
    [] LogLoss: |_| elementwise::LogLoss;
    [] LogisticLoss: |_| elementwise::LogisticLoss;
}
