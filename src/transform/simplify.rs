//! Removes the nodes that change nothing, which would otherwise keep their neighbours from fusing.

use super::rewrite::rewrite;
use crate::ir::{Builder, Function, Op, Var, ViewOp};
use crate::layout::Sizes;

/// The result can no longer be differentiated, as the identities that route gradients are gone.
pub(crate) fn simplify(source: &Function, builder: &Builder) -> Function {
    rewrite(source, builder, &mut |node, inputs| {
        Some(vec![simplify_node(&node.op, *inputs.first()?)?.id])
    })
}

fn simplify_node<'a>(op: &Op, x: Var<'a>) -> Option<Var<'a>> {
    let view = match op {
        Op::Identity(_) => return Some(x),
        // What a kernel computes is in row-major order already.
        Op::Copy => {
            return (!matches!(
                x.get_definition().op,
                Op::View(_) | Op::Input(_) | Op::Constant(_)
            ))
            .then_some(x);
        }
        Op::View(view) => view,
        _ => return None,
    };
    let producer = x.get_definition();
    match (view, &producer.op) {
        (ViewOp::Reshape(dims) | ViewOp::Broadcast { dims, .. }, _) if *dims == x.dims() => Some(x),
        (ViewOp::Reshape(dims), Op::View(ViewOp::Reshape(_))) => {
            Some(x.with_id(producer.inputs[0]).reshape(dims))
        }
        (ViewOp::Permute(order), _) if order.is_sorted() => Some(x),
        (ViewOp::Permute(outer), Op::View(ViewOp::Permute(inner))) => {
            let order = Sizes::collect(outer.iter().map(|&axis| inner[axis]));
            let source = x.with_id(producer.inputs[0]);
            Some(if order.is_sorted() {
                source
            } else {
                source.permute(&order)
            })
        }
        (
            ViewOp::Slice {
                axis, len, step: 1, ..
            },
            _,
        ) if *len == x.dim(*axis) => Some(x),
        _ => None,
    }
}
