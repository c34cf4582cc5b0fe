//! Lets a product of a few rows read 16-bit weights directly, in place of a copy in `f32`.

use crate::cpu::WideningMatMul;
use crate::element::DType;
use crate::ir::{Builder, CompositeOp, DimExpr, Function, Guard, Op, Var};
use crate::transform::rewrite::rewrite;

pub(super) fn fuse_weight_casts(function: Function, builder: &Builder) -> Function {
    if function
        .nodes()
        .iter()
        .all(|node| node.op != Op::Cast(DType::F32))
    {
        return function;
    }
    rewrite(
        &function,
        builder,
        &mut |node, inputs| match (&node.op, inputs) {
            (Op::MatMul, &[x, weight]) if weight.rank() == 2 => {
                let narrow = remove_cast(weight).filter(|_| has_few_rows(x, weight))?;
                Some(vec![x.apply(CompositeOp::WideningMatMul, &[narrow]).id])
            }
            _ => None,
        },
    )
}

/// If `weight` is a view of a 16-bit float that was cast to `f32`, the same view of that float.
fn remove_cast(weight: Var) -> Option<Var> {
    let mut views = vec![];
    let mut node = weight.get_definition();
    while let Op::View(view) = node.op {
        views.push(view);
        node = weight.with_id(node.inputs[0]).get_definition();
    }
    let source = weight.with_id(
        *node
            .inputs
            .first()
            .filter(|_| node.op == Op::Cast(DType::F32))?,
    );
    matches!(source.dtype(), DType::F16 | DType::Bf16).then(|| {
        views
            .into_iter()
            .rfold(source, |x, view| x.apply(view, &[]))
    })
}

/// It adds the guards under which the answer stays the same.
fn has_few_rows(x: Var, weight: Var) -> bool {
    let row_count = DimExpr::product(&x.dims()[..x.rank() - 1]);
    let work = &row_count * weight.get_type().count();
    let mut state = x.builder.lock();
    let is_empty = state.get_hint(&work) == 0;
    let is_few = !is_empty && state.get_hint(&row_count) <= WideningMatMul::MAX_ROWS;
    if is_few {
        state.require(Guard::AtMost(DimExpr::ONE, work));
        state.require(Guard::AtMost(row_count, WideningMatMul::MAX_ROWS.into()));
    } else if is_empty {
        state.require(Guard::Equal(work, DimExpr::ZERO));
    } else {
        state.require(Guard::AtMost(
            (WideningMatMul::MAX_ROWS + 1).into(),
            row_count,
        ));
    }
    is_few
}
