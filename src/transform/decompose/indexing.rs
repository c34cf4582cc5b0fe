//! The definitions of the composites that move or mask elements.

use crate::element::DType;
use crate::ir::{CompositeOp, DimExpr, IntoVar, Literal, Op, PadMode, Var, ViewOp};

fn make_index(like: Var, value: isize) -> Var {
    like.emit(Op::Constant(Literal::scalar(value as i64)), &[])
}

/// `len` is the size of the axis in the result.
pub(super) fn decompose_pad<'a>(
    x: Var<'a>,
    axis: usize,
    before: isize,
    len: &DimExpr,
    mode: &PadMode,
) -> Var<'a> {
    let size = x.dim(axis);
    let last = size.maximum(1) - 1;
    let positions = x.make_iota(len.clone(), 0);
    let offset = make_index(x, before);
    let indices = match mode {
        PadMode::Constant(value) => {
            let make_padding = |len| {
                value
                    .into_var(x)
                    .broadcast_to(&x.get_type().with_dim(axis, len).dims)
            };
            return Var::concat(
                &[
                    make_padding(before.unsigned_abs().into()),
                    x,
                    make_padding(len - size - before.unsigned_abs()),
                ],
                axis,
            );
        }
        PadMode::Replicate => (positions - offset).maximum(0.0).minimum(last),
        PadMode::Reflect => {
            -((positions - offset).remainder((&last * 2).maximum(1)) - last.clone()).abs() + last
        }
        PadMode::Circular => (positions - offset.remainder(&last + 1)).remainder(last + 1),
    };
    x.index_select(axis, indices)
}

/// The column less the row, for each element of a matrix with the last two sizes of `x`.
fn make_diagonal_offsets(x: Var) -> Var {
    x.make_iota(x.dim_from_end(1), 0) - x.make_iota(x.dim_from_end(2), 1)
}

pub(super) fn decompose_triangle(x: Var, keeps_upper: bool, offset: isize) -> Var {
    let offsets = make_diagonal_offsets(x);
    let offset = make_index(x, offset);
    x.zero_where(if keeps_upper {
        offsets.lt(offset)
    } else {
        offsets.gt(offset)
    })
}

pub(super) fn make_identity(like: Var) -> Var {
    make_diagonal_offsets(like).eq(0.0).cast(like.dtype())
}

/// A mask. Gathering the classes first checks their range.
pub(super) fn decompose_one_hot<'a>(indices: Var<'a>, classes: &DimExpr) -> Var<'a> {
    let all_classes = indices.make_iota(classes.clone(), 0);
    let dims = [&indices.dims()[..], &[DimExpr::ONE]].concat();
    let indices = indices.cast(DType::I64);
    all_classes
        .index_select(0, indices.lt(0.0).select(classes.clone(), indices))
        .reshape(&dims)
        .eq(all_classes)
}

pub(super) fn decompose_add_to_view<'a>(x: Var<'a>, view: &ViewOp, addend: Var<'a>) -> Var<'a> {
    let offsets = x
        .make_iota(x.get_type().count(), 0)
        .reshape(&x.dims())
        .apply(view.clone(), &[]);
    x.flatten()
        .index_add(0, offsets.flatten(), addend.flatten())
        .reshape(&x.dims())
}

pub(super) fn decompose_cross<'a>(left: Var<'a>, right: Var<'a>) -> Var<'a> {
    let axis = left.rank() - 1;
    let roll = |x: Var<'a>, before| {
        x.apply(
            CompositeOp::Pad {
                axis,
                before,
                repeats: 1,
                padding: 0,
                mode: PadMode::Circular,
            },
            &[],
        )
    };
    roll(left, -1) * roll(right, 1) - roll(left, 1) * roll(right, -1)
}
