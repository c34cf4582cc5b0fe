//! Keeps elements that no selection took out of a gradient.
//!
//! The gradient of such an element is 0, but the rules before it may multiply that by an infinity or a
//! NaN. So a gradient that has passed a selection comes with its *support*, a tensor that is 0 exactly at
//! the unselected elements, and each rule's non-finite terms outside the support are discarded. Behind an
//! op that mixes elements, such as `matmul`, the gradient stands for its own support.

use super::step::{Pass, Step};
use crate::element::DType;
use crate::ir::elementwise::*;
use crate::ir::{
    CompositeOp, CompositeReduce, CumulativeOp, GradientRoute, Node, Op, PoolOp, Pooling, ReduceOp,
    Var, ViewOp,
};
use crate::layout::AxisSet;

/// How the elements of an op's result depend on those of its inputs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dependence {
    /// Its rule only moves, adds or drops elements, so it maps a support too.
    Routing,
    Elementwise,
    Reduction(AxisSet),
    Rows(AxisSet),
    Other,
}

/// The selection of the sum of two gradients.
pub(super) fn merge_selections(left: Selection, right: Selection) -> Selection {
    Selection {
        has_support: left.has_support && right.has_support,
        is_explicit: left.is_explicit || right.is_explicit,
    }
}

/// The selection that an op itself makes among the elements of its inputs.
pub(super) fn get_selection(node: &Node, result: Var) -> Option<Selection> {
    let (has_support, is_explicit) = match node.op {
        Op::View(ViewOp::Slice { .. } | ViewOp::Select { .. } | ViewOp::Diagonals { .. }) => {
            (result.get_type().count() != result.with_id(node.inputs[0]).get_type().count())
                .then_some((true, false))?
        }
        Op::Select | Op::Composite(CompositeOp::Elementwise(MaskedFill(_))) => (true, true),
        Op::Composite(
            CompositeOp::Elementwise(ZeroWhere | Relu | ReluBackward | Clamp(_))
            | CompositeOp::Triangle { .. },
        )
        | Op::Binary(Maximum | Minimum)
        | Op::Reduce {
            op: ReduceOp::Max | ReduceOp::Min,
            ..
        }
        | Op::Gather { .. }
        | Op::IndexSelect { .. }
        | Op::Scatter {
            accumulates: false, ..
        }
        | Op::UpdateSlice { .. } => (true, false),
        Op::Pool(Pooling {
            op: PoolOp::Max, ..
        }) => (false, false),
        Op::Composite(CompositeOp::Elementwise(Discard(selection))) => {
            (false, selection.is_explicit)
        }
        _ => return None,
    };
    Some(Selection {
        has_support,
        is_explicit,
    })
}

fn has_substitute_rule(node: &Node) -> bool {
    matches!(
        node.op,
        Op::Identity(GradientRoute::Second | GradientRoute::Custom(_))
    )
}

pub(super) fn get_dependence(node: &Node, result: Var) -> Dependence {
    match &node.op {
        _ if has_substitute_rule(node) => Dependence::Other,
        _ if let Some(selection) = get_selection(node, result) => match selection.has_support {
            true => Dependence::Routing,
            false => Dependence::Other,
        },
        Op::View(_)
        | Op::Copy
        | Op::Identity(_)
        | Op::Binary(Add)
        | Op::Cast(_)
        | Op::Reduce {
            op: ReduceOp::Sum, ..
        }
        | Op::Cumulative {
            op: CumulativeOp::Sum,
            ..
        }
        | Op::Concat { .. }
        | Op::Scatter { .. }
        | Op::Composite(
            CompositeOp::Pad { .. } | CompositeOp::Sort { .. } | CompositeOp::AddToView(_),
        ) => Dependence::Routing,
        op if op.is_elementwise() => Dependence::Elementwise,
        Op::Det => Dependence::Reduction(AxisSet::range(result.rank()..result.rank() + 2)),
        op if let Some(axes) = op.get_reduced_axes() => Dependence::Reduction(axes),
        op => op
            .get_normalized_axes(result.rank())
            .map_or(Dependence::Other, Dependence::Rows),
    }
}

/// The support of an input's gradient, where `step.gradient` is that of the result's.
pub(super) fn spread_support<'a>(step: &Step<'_, 'a>, index: usize) -> Var<'a> {
    let support = step.gradient;
    let input = step.get_operand(index);
    match (get_dependence(step.node, step.result), index) {
        (Dependence::Elementwise, _) => support,
        (Dependence::Reduction(axes), 0) => support
            .reshape(&input.keep_dims(axes))
            .broadcast_to(&input.dims()),
        (Dependence::Rows(axes), 0) => support.sum(axes).broadcast_to(&input.dims()),
        _ => support.make_full(&input.dims(), 1.0),
    }
}

/// Discards what unselected elements contribute to `term`, the gradient of an input.
pub(super) fn guard_term<'a>(step: &Step<'_, 'a>, index: usize, term: Var<'a>) -> Var<'a> {
    let Pass::SelectedGradient {
        support,
        is_explicit,
    } = step.pass
    else {
        return term;
    };
    let gradient = step.gradient;
    if term.id == gradient.id || term.dtype() != gradient.dtype() {
        return term;
    }
    let discard = |has_support: bool, support: Var<'a>| {
        term.apply(
            Discard(Selection {
                has_support,
                is_explicit,
            }),
            &[support],
        )
    };
    let has_support = support.is_some();
    let support = support.unwrap_or(gradient);
    let is_normal_constant = |index: usize| {
        let is_normal = |value: f64| {
            if term.dtype() == DType::F64 {
                value.is_normal()
            } else {
                (value as f32).is_normal()
            }
        };
        let operand = step.get_operand(index);
        operand.get_constant().is_some_and(is_normal)
            || matches!(operand.get_definition().op, Op::Size(..))
                && matches!(step.node.op, Op::Binary(Mul))
    };
    let has_result_shape = step.result.get_type().has_shape_of(&term.get_type());
    match (get_dependence(step.node, step.result), &step.node.op) {
        // The factor of these is always finite.
        (
            _,
            Op::Binary(Sub)
            | Op::Unary(Neg)
            | Op::Composite(
                CompositeOp::Elementwise(LeakyRelu(_) | HalfDifference)
                | CompositeOp::Reduce {
                    op: CompositeReduce::Mean | CompositeReduce::WideMean,
                    ..
                },
            ),
        ) => term,
        (_, Op::Binary(Mul | Div)) if is_normal_constant(1) => term,
        (_, Op::Binary(Mul)) if is_normal_constant(0) => term,
        // Deep in a network, the norms take no extra passes for a `relu` after them.
        (Dependence::Rows(_), _) | (_, Op::Composite(CompositeOp::Elementwise(Affine(_))))
            if !(is_explicit || has_support) =>
        {
            term
        }
        (Dependence::Elementwise, _) if has_result_shape => discard(has_support, support),
        (Dependence::Reduction(axes), _) if index == 0 => {
            discard(has_support, support.reshape(&term.keep_dims(axes)))
        }
        (Dependence::Rows(axes), _) if has_result_shape => discard(
            false,
            if index == 0 {
                gradient.abs().sum(axes)
            } else {
                gradient
            },
        ),
        // A user's gradient has the sizes of its input, which may or may not be those of the result.
        _ if has_substitute_rule(step.node) && has_equal_sizes(term, step.result) => {
            discard(false, gradient)
        }
        _ => term,
    }
}

/// Sizes whose expressions differ are compared by their values, under a guard.
fn has_equal_sizes(left: Var, right: Var) -> bool {
    left.rank() == right.rank()
        && left
            .dims()
            .iter()
            .zip(&*right.dims())
            .all(|(dim, other)| dim == other || left.read_size(dim) == left.read_size(other))
}

/// Zeroes the non-finite elements of a product's operand, unless a selected element of its result is
/// not finite: otherwise they reach only unselected ones. The rule of a product sums its terms at once,
/// so `guard_term` would come too late.
pub(super) fn guard_operand<'a>(step: &Step<'_, 'a>, index: usize, operand: Var<'a>) -> Var<'a> {
    let Pass::SelectedGradient {
        support,
        is_explicit,
    } = step.pass
    else {
        return operand;
    };
    let needs_guard = match step.node.op {
        Op::Cumulative {
            op: CumulativeOp::Prod,
            ..
        } => true,
        Op::MatMul | Op::Einsum(_) | Op::Conv { .. } | Op::Composite(CompositeOp::Cross) => {
            is_explicit
        }
        // Its later operands are masks, whose infinities have a meaning.
        Op::Composite(CompositeOp::Attention { .. }) => is_explicit && index < 3,
        _ => false,
    };
    if !needs_guard {
        return operand;
    }
    let discard = Discard(Selection {
        has_support: false,
        is_explicit,
    });
    let support = support.unwrap_or(step.gradient);
    let nan_or_zero = (step.output() * 0.0)
        .apply(discard.clone(), &[support])
        .sum(AxisSet::range(0..support.rank()));
    operand.apply(discard, &[nan_or_zero.reshape(&[])])
}
