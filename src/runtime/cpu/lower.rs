//! The passes that prepare a function for the CPU.

use super::widen::fuse_weight_casts;
use crate::cpu::FusedLoop;
use crate::error::ShapeError;
use crate::ir::{Builder, CompositeOp, Function, Node, Op};
use crate::runtime::executable::PassRunner;
use crate::transform::decompose::window::{Tiling, decompose_gradient};
use crate::transform::rewrite::rewrite;

pub(in crate::runtime) fn lower(
    mut function: Function,
    passes: &PassRunner,
) -> Result<Function, ShapeError> {
    let lacks_kernel = |function: &Function, node: &Node| match &node.op {
        // Its two elementwise ops fuse with their neighbours.
        Op::Composite(CompositeOp::BatchNorm { .. }) => true,
        Op::Composite(_) => {
            passes.forces_decomposition(function, node)
                || passes
                    .kernels
                    .find(function, node, passes.symbols)
                    .is_none()
        }
        _ => false,
    };
    if function
        .nodes()
        .iter()
        .any(|node| lacks_kernel(&function, node))
    {
        function = passes.verify(tile_window_gradients(&function, passes.builder));
        function = passes.decompose(function, &lacks_kernel);
    }
    function = passes.fold_constants(passes.eliminate_common_subexpressions(function))?;
    if passes.options.passes.fusion && !passes.options.decomposes {
        function = passes.verify(fuse_weight_casts(function, passes.builder));
    }
    Ok(passes.fuse(&function, FusedLoop::MAX_OPS))
}

fn tile_window_gradients(function: &Function, builder: &Builder) -> Function {
    const TILING: Tiling = Tiling {
        min_tile_len: 1 << 21,
        cached_len: 1 << 17,
    };
    rewrite(function, builder, &mut |node, inputs| match &node.op {
        Op::Composite(op @ (CompositeOp::ConvGradient { .. } | CompositeOp::PoolGradient(_))) => {
            Some(
                decompose_gradient(op, inputs, Some(TILING))
                    .iter()
                    .map(|result| result.id)
                    .collect(),
            )
        }
        _ => None,
    })
}
