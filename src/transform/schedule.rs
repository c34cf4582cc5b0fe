//! Orders the nodes of a function.

use super::rewrite::{copy_nodes, find_live_nodes};
use crate::ir::{CompositeOp, Function, Op};

/// Moves the optimisers' steps, and what depends on them, behind everything else. Then nothing that can fail
/// follows them needlessly, so they need no undo records.
pub(crate) fn sink_optimizer_steps(source: &Function) -> Function {
    let mut nodes = find_live_nodes(source, &source.outputs);
    let mut is_late = vec![false; source.value_count()];
    for node in &nodes {
        if matches!(node.op, Op::Composite(CompositeOp::Optimizer(_)))
            || node.inputs.iter().any(|input| is_late[input.index()])
        {
            node.outputs()
                .for_each(|output| is_late[output.index()] = true);
        }
    }
    nodes.sort_by_key(|node| is_late[node.output().index()]);
    copy_nodes(source, &nodes, &source.outputs)
}
