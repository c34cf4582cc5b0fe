//! The rules of ops that only move elements.

use super::step::Step;
use crate::ir::{CompositeOp, DimExpr, Op, PadMode, Var, ViewOp};
use crate::layout::Window;

pub(super) fn differentiate_view(step: &mut Step, view: &ViewOp) {
    let gradient = step.gradient;
    let dims = step.get_operand(0).dims();
    match view {
        ViewOp::Reshape(_) => step.accumulate(0, || gradient.reshape(&dims)),
        ViewOp::Permute(order) => step.accumulate(0, || gradient.unpermute(order)),
        ViewOp::Broadcast { added, .. } => {
            let mut kept = dims.to_vec();
            (0..gradient.rank())
                .filter(|&axis| added.has(axis))
                .for_each(|axis| kept.insert(axis, DimExpr::ONE));
            step.accumulate(0, || gradient.sum_to(&kept).reshape(&dims));
        }
        ViewOp::Slice { .. } | ViewOp::Select { .. } | ViewOp::Diagonals { .. } => step
            .update_total(0, &|total| {
                total.apply(CompositeOp::AddToView(view.clone()), &[gradient])
            }),
    }
}

pub(super) fn differentiate_add_to_view(step: &mut Step, view: &ViewOp) {
    let gradient = step.gradient;
    step.accumulate(1, || gradient.apply(view.clone(), &[]));
    step.accumulate(0, || gradient);
}

pub(super) fn differentiate_concat(step: &mut Step, axis: usize, is_new: bool) {
    let gradient = step.gradient;
    let mut start = DimExpr::ZERO;
    for index in 0..step.node.inputs.len() {
        let dims = step.get_operand(index).dims();
        let len = if is_new { &DimExpr::ONE } else { &dims[axis] };
        step.accumulate(index, || gradient.narrow(axis, &start, len).reshape(&dims));
        start = start + len;
    }
}

pub(super) fn differentiate_pad(step: &mut Step, axis: usize, before: isize, mode: &PadMode) {
    let gradient = step.gradient;
    let size = step.get_operand(0).dim(axis);
    match (mode, &step.node.op) {
        (PadMode::Constant(_), _) => {
            step.accumulate(0, || gradient.narrow(axis, before.unsigned_abs(), size))
        }
        // Padding the indices themselves tells which one each position reads.
        (
            _,
            &Op::Composite(CompositeOp::Pad {
                repeats, padding, ..
            }),
        ) => {
            let sources = gradient.make_iota(size, 0).apply(
                CompositeOp::Pad {
                    axis: 0,
                    before,
                    repeats,
                    padding,
                    mode: mode.clone(),
                },
                &[],
            );
            step.update_total(0, &|total| total.index_add(axis, sources, gradient));
        }
        _ => unreachable!("the op is `Pad`"),
    }
}

pub(super) fn differentiate_index_select(step: &mut Step, axis: usize) {
    let indices = step.get_operand(1).flatten();
    let gradient = step.gradient.reshape(
        &step
            .get_operand(0)
            .get_type()
            .with_dim(axis, indices.dim(0))
            .dims,
    );
    step.update_total(0, &|total| total.index_add(axis, indices, gradient));
}

/// The rule of an op that gathers its first operand at `indices`.
pub(super) fn add_at_indices<'a>(step: &mut Step<'_, 'a>, axis: usize, indices: Var<'a>) {
    let gradient = step.gradient;
    step.update_total(0, &|total| {
        total.apply(
            Op::Scatter {
                axis,
                by_slices: false,
                accumulates: true,
            },
            &[gradient, indices],
        )
    });
}

pub(super) fn differentiate_scatter_add(step: &mut Step, axis: usize, by_slices: bool) {
    let gradient = step.gradient;
    let indices = step.get_operand(2);
    step.accumulate(1, || {
        gradient.apply(
            if by_slices {
                Op::IndexSelect { axis }
            } else {
                Op::Gather { axis }
            },
            &[indices],
        )
    });
    step.accumulate(0, || gradient);
}

/// Of repeated indices, only the last was written.
pub(super) fn differentiate_scatter<'a>(step: &mut Step<'_, 'a>, axis: usize) {
    let gradient = step.gradient;
    let indices = step.get_operand(2);
    let op = &step.node.op;
    let scatter = |x: Var<'a>, source: Var<'a>| x.apply(op.clone(), &[source, indices]);
    let gather = |x: Var<'a>| x.apply(Op::Gather { axis }, &[indices]);
    step.accumulate(1, || {
        let positions = indices
            .make_iota(indices.dim(axis), indices.rank() - 1 - axis)
            .broadcast_to(&indices.dims());
        let writers = scatter(indices.make_full(&gradient.dims(), 0.0), positions);
        gather(gradient).zero_where(gather(writers).ne(positions))
    });
    step.accumulate(0, || {
        scatter(gradient, gradient.make_full(&indices.dims(), 0.0))
    });
}

pub(super) fn differentiate_update_slice(step: &mut Step, axis: usize) {
    let gradient = step.gradient;
    let source = step.get_operand(1);
    let start = step.get_operand(2);
    step.accumulate(1, || {
        gradient.index_select(axis, start.make_iota(source.dim(axis), 0) + start)
    });
    step.accumulate(0, || {
        gradient.apply(
            Op::UpdateSlice { axis },
            &[gradient.make_full(&source.dims(), 0.0), start],
        )
    });
}

pub(super) fn differentiate_unfold(step: &mut Step, windows: [Window; 2]) {
    let gradient = step.gradient;
    let image = [1, 2].map(|axis| step.get_operand(0).dim(axis));
    step.accumulate(0, || {
        gradient.apply(CompositeOp::Fold { windows, image }, &[])
    });
}

pub(super) fn differentiate_fold(step: &mut Step, windows: [Window; 2]) {
    let gradient = step.gradient;
    let positions = [1, 2].map(|axis| step.get_operand(0).dim(axis));
    step.accumulate(0, || {
        gradient.apply(
            CompositeOp::Unfold {
                windows,
                padding: 0.0.into(),
                positions,
            },
            &[],
        )
    });
}
