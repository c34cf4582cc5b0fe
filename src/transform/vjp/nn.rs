//! The rules of convolutions, pools, softmax, the norms and attention.

use super::step::Step;
use crate::ir::elementwise::{Affine, HalfDifference, LogSoftmaxGradient};
use crate::ir::{CompositeOp, FloatBits};
use crate::layout::AxisSet;

/// Swaps the heads and the positions.
const SWAP_HEADS: [usize; 4] = [0, 2, 1, 3];

pub(super) fn differentiate_conv(step: &mut Step, gradient_op: CompositeOp) {
    let gradients = step
        .input(0)
        .apply(gradient_op, &[step.input(1), step.gradient]);
    step.accumulate(1, || gradients.get_result(1));
    step.accumulate(0, || gradients);
}

pub(super) fn differentiate_pool(step: &mut Step, gradient_op: CompositeOp) {
    let gradient = step
        .input(0)
        .apply(gradient_op, &[step.output(), step.gradient]);
    step.accumulate(0, || gradient);
}

pub(super) fn differentiate_softmax(step: &mut Step, is_log: bool, axis_count: usize) {
    // The result of a 16-bit float is recomputed, as its rounding would dominate.
    let y = match step.result.dtype() == step.gradient.dtype() {
        true => step.result,
        false => step.input(0).apply(step.node.op.clone(), &[]),
    };
    let g = step.gradient;
    step.accumulate(0, || match is_log {
        true => g.apply(LogSoftmaxGradient, &[y, g.sum(g.last_axes(axis_count))]),
        false => g.apply(CompositeOp::SoftmaxGradient { axis_count }, &[y]),
    });
}

pub(super) fn differentiate_standardize(
    step: &mut Step,
    is_centred: bool,
    eps: FloatBits,
    axis_count: usize,
) {
    let x = step.input(0);
    let g = step.gradient;
    let is_affine = step.node.inputs.len() > 1;
    let weight = if is_affine {
        step.input(1)
    } else {
        x.make_full(&x.dims()[x.rank() - axis_count..], 1.0)
    };
    step.accumulate(0, || {
        g.apply(
            CompositeOp::StandardizeGradient {
                is_centred,
                eps,
                axis_count,
            },
            &[x, weight],
        )
    });
    if is_affine {
        step.accumulate(1, || {
            g.guarded_product(x.apply(
                CompositeOp::Standardize {
                    is_centred,
                    eps,
                    axis_count,
                },
                &[],
            ))
        });
    }
    if is_affine && is_centred {
        step.accumulate(2, || g);
    }
}

/// For training, where the statistics are those of the batch.
pub(super) fn differentiate_batch_norm(step: &mut Step, axis: usize) {
    let x = step.input(0);
    let g = step.gradient;
    let axes = AxisSet(AxisSet::range(0..x.rank()).0 ^ 1 << axis);
    let count = x.count_over(axes);
    let channels = step.get_operand(1).dims();
    let [weight, mean, residual, inverse_std] =
        [1, 3, 6, 7].map(|index| step.input(index).align_channels(x, axis));
    let standardized = x.apply(HalfDifference, &[mean]).apply(
        Affine(x.dtype()),
        &[inverse_std + inverse_std, -(residual * inverse_std)],
    );
    let weight_gradient = g.guarded_product(standardized).sum(axes);
    let bias_gradient = g.sum(axes);
    step.accumulate(0, || {
        let tangential = g
            - bias_gradient / count.clone()
            - (weight_gradient / count).guarded_product(standardized);
        tangential.guarded_product(weight * inverse_std)
    });
    step.accumulate(1, || weight_gradient.reshape(&channels));
    step.accumulate(2, || bias_gradient.reshape(&channels));
}

/// The biases come from masks, so they have no gradient.
pub(super) fn differentiate_attention(step: &mut Step, is_causal: bool) {
    let gradients = step
        .gradient
        .permute(&SWAP_HEADS)
        .apply(CompositeOp::AttentionGradient { is_causal }, &step.inputs());
    (0..3).for_each(|index| {
        step.accumulate(index, || gradients.get_result(index).permute(&SWAP_HEADS))
    });
}

/// The tables come from integers, so they have no gradient.
pub(super) fn differentiate_rope(step: &mut Step) {
    let gradient = step
        .gradient
        .apply(CompositeOp::Rope, &[step.input(1), -step.input(2)]);
    step.accumulate(0, || gradient);
}
