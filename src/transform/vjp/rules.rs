//! The table of VJP rules.

use super::step::Step;
use super::{elementwise, linalg, movement, nn, reduction};
use crate::ir::{CompositeOp, GradientRoute, Node, Op, Var};

/// Complex and custom numbers have no gradients, except through a user's rule, and an optimiser's step has none.
pub(super) fn is_differentiable(node: &Node, result: Var) -> bool {
    let mut elements = node
        .inputs
        .iter()
        .map(|&input| result.with_id(input))
        .chain([result])
        .map(|value| value.get_type().element);
    match node.op {
        Op::Identity(GradientRoute::Custom(_)) => true,
        Op::Composite(CompositeOp::Optimizer(_)) => false,
        _ => elements.all(|element| element.is_float() || !element.is_continuous()),
    }
}

/// Returns `false`, and accumulates nothing, for a composite that has no direct rule.
pub(super) fn apply_rule(step: &mut Step) -> bool {
    let gradient = step.gradient;
    match step.node.op {
        Op::Identity(GradientRoute::First) | Op::Copy | Op::Cast(_) => {
            step.accumulate(0, || gradient)
        }
        Op::Identity(GradientRoute::Second) => step.accumulate(1, || gradient),
        Op::View(ref view) => movement::differentiate_view(step, view),

        Op::Unary(op) => elementwise::differentiate_unary(step, op),
        Op::Binary(op) => elementwise::differentiate_binary(step, op),
        Op::Select => elementwise::differentiate_select(step),

        Op::Reduce { op, axes, .. } => reduction::differentiate_reduce(step, op, axes),
        Op::Cumulative { op, axis } => reduction::differentiate_cumulative(step, op, axis),

        Op::Concat { axis, is_new } => movement::differentiate_concat(step, axis, is_new),
        Op::IndexSelect { axis } => movement::differentiate_index_select(step, axis),
        Op::Gather { axis } => movement::add_at_indices(step, axis, step.get_operand(1)),
        Op::Scatter {
            axis,
            by_slices,
            accumulates: true,
        } => movement::differentiate_scatter_add(step, axis, by_slices),
        Op::Scatter { axis, .. } => movement::differentiate_scatter(step, axis),
        Op::UpdateSlice { axis } => movement::differentiate_update_slice(step, axis),

        Op::MatMul => linalg::differentiate_matmul(step),
        Op::Einsum(equation) => linalg::differentiate_einsum(step, equation),
        Op::Conv { windows, groups } => {
            nn::differentiate_conv(step, CompositeOp::ConvGradient { windows, groups })
        }
        Op::Pool(pooling) => nn::differentiate_pool(step, CompositeOp::PoolGradient(pooling)),
        Op::Solve => linalg::differentiate_solve(step),
        Op::Det => linalg::differentiate_det(step),
        Op::Cofactor => linalg::differentiate_cofactor(step),
        Op::Cholesky => linalg::differentiate_cholesky(step),

        Op::Composite(ref op) => return apply_composite_rule(step, op),

        Op::Input(_)
        | Op::Constant(_)
        | Op::Iota(_)
        | Op::Size(..)
        | Op::Identity(GradientRoute::Stop | GradientRoute::Custom(_))
        | Op::Compare(_)
        | Op::ArgSort { .. }
        | Op::Random { .. }
        | Op::Fusion(_) => unreachable!(
            "no gradient reaches the built-in rule of {}",
            step.node.op.name()
        ),
    }
    true
}

/// A composite has a direct rule where that is faster or more accurate than the gradient of its decomposition.
fn apply_composite_rule(step: &mut Step, op: &CompositeOp) -> bool {
    let gradient = step.gradient;
    match *op {
        CompositeOp::Elementwise(ref op) => return elementwise::differentiate_composite(step, op),
        CompositeOp::Reduce { op, axes, .. } => reduction::differentiate_composite(step, op, axes),
        CompositeOp::Statistic { statistic, axes } => {
            reduction::differentiate_statistic(step, statistic, axes)
        }

        CompositeOp::Sort { axis, descending } => movement::add_at_indices(
            step,
            axis,
            step.input(0).apply(
                Op::ArgSort {
                    axis,
                    descending,
                    count: None,
                },
                &[],
            ),
        ),
        CompositeOp::Pad {
            axis,
            before,
            ref mode,
            ..
        } => movement::differentiate_pad(step, axis, before, mode),
        CompositeOp::Triangle { .. } => step.accumulate(0, || gradient.apply(op.clone(), &[])),
        CompositeOp::AddToView(ref view) => movement::differentiate_add_to_view(step, view),
        CompositeOp::Unfold { windows, .. } => movement::differentiate_unfold(step, windows),
        CompositeOp::Fold { windows, .. } => movement::differentiate_fold(step, windows),

        CompositeOp::Cross => linalg::differentiate_cross(step),
        CompositeOp::Inverse => linalg::differentiate_inverse(step),

        CompositeOp::Softmax { is_log, axis_count } => {
            nn::differentiate_softmax(step, is_log, axis_count)
        }
        CompositeOp::Standardize {
            is_centred,
            eps,
            axis_count,
        } => nn::differentiate_standardize(step, is_centred, eps, axis_count),
        CompositeOp::BatchNorm { axis } if step.node.inputs.len() > 4 => {
            nn::differentiate_batch_norm(step, axis)
        }
        CompositeOp::Attention { is_causal } => nn::differentiate_attention(step, is_causal),
        CompositeOp::Rope => nn::differentiate_rope(step),
        CompositeOp::Check(_) => step.accumulate(0, || gradient),
        _ => return false,
    }
    true
}
