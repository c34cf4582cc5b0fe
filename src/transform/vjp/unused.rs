//! Tells an input that a loss does not use from a tensor that only resembles one that it uses.

use crate::error::{ErrorKind, ShapeError};
use crate::ir::{BuilderState, CompositeOp, GradientRoute, Node, Op, ValueId};

/// The operands that a node's value derives from. For a stepped parameter that is the old parameter alone:
/// the schedule and the gradient would tie it to all the others, as would the loss beside a gradient.
fn get_origins(node: &Node) -> &[ValueId] {
    match node.op {
        Op::Composite(CompositeOp::Optimizer(_)) | Op::Identity(GradientRoute::First) => {
            &node.inputs[..1]
        }
        _ => &node.inputs,
    }
}

/// Checks that zero is the gradient of `loss` for each of `sources`, which no gradient has reached. They
/// come with their indices among the `parameter_count` parameters.
pub(crate) fn check_unused(
    state: &BuilderState,
    loss: ValueId,
    sources: &[(usize, ValueId)],
    parameter_count: usize,
) -> Result<(), ShapeError> {
    let function = &state.function;
    let is_input = |node: &Node| matches!(node.op, Op::Input(_));
    let is_continuous = |value| function.get_type(value).element.is_continuous();
    let mut computed = sources
        .iter()
        .filter(|&&(_, source)| is_continuous(source) && !is_input(function.get_definition(source)))
        .peekable();
    if computed.peek().is_none() {
        return Ok(());
    }
    // These include what the loss reads only through `detach`, a comparison or an inner `grad`.
    let used = function.find_reachable(&[loss], &|node| &node.inputs);
    let loss_origins = function.find_reachable(&[loss], &get_origins);
    for &(index, source) in computed.filter(|&&(_, source)| {
        used.binary_search(&function.get_node_index(source))
            .is_err()
    }) {
        let mut origins = function.find_reachable(&[source], &get_origins);
        origins.retain(|&origin| is_continuous(function.nodes()[origin].output()));
        let derives_from_unused_inputs = origins
            .iter()
            .any(|&origin| is_input(&function.nodes()[origin]))
            && origins
                .iter()
                .all(|origin| loss_origins.binary_search(origin).is_err());
        if !derives_from_unused_inputs {
            return Err(ShapeError::with_kind(
                ErrorKind::Gradient,
                format_args!(
                    "grad: the loss was not computed from tensor {} of {parameter_count} (shape {:?}, from {}); \
                     it was made again or replaced. Pass the same tensor that the loss uses, and call `grad` \
                     before changing it",
                    index + 1,
                    Vec::from_iter(
                        function
                            .get_type(source)
                            .dims
                            .iter()
                            .map(|dim| state.get_hint(dim))
                    ),
                    match &function.get_definition(source).op {
                        Op::Constant(_) => "a constant",
                        Op::View(_) => "a view",
                        op => op.name(),
                    }
                ),
            ));
        }
    }
    Ok(())
}
