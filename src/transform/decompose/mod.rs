//! The definition of each composite op in terms of simpler ones.
//!
//! A decomposition agrees with the op's kernel up to rounding. It lacks the kernel's slow paths for
//! intermediate results that leave the range of the element type.

mod elementwise;
mod indexing;
mod nn;
mod optimizer;
mod reduction;
pub(crate) mod window;

use super::rewrite::rewrite;
use crate::ir::{Builder, CompositeOp, Function, Node, Op, TensorType, ValueId, Var};

/// Appends the definition of `op`, which may have other composites, and returns its results. The operands must
/// have built-in element types.
pub(crate) fn decompose<'a>(
    op: &CompositeOp,
    inputs: &[Var<'a>],
    result_types: &[TensorType],
) -> Vec<Var<'a>> {
    // As the kernels do, it computes with `f32` in place of 16-bit floats, and rounds once.
    let inputs = &Vec::from_iter(inputs.iter().map(|input| input.to_native()))[..];
    let x = inputs[0];
    let results = match *op {
        CompositeOp::Elementwise(ref op) => vec![elementwise::decompose(op, inputs)],
        CompositeOp::Reduce { op, axes, .. } => {
            vec![reduction::decompose(op, x, axes).reshape(&result_types[0].dims)]
        }
        CompositeOp::Statistic { statistic, axes } => {
            vec![reduction::decompose_statistic(statistic, inputs, axes)]
        }
        CompositeOp::CumprodGradient => vec![reduction::decompose_cumprod_gradient(x, inputs[1])],

        CompositeOp::Sort { axis, descending } => vec![x.apply(
            Op::Gather { axis },
            &[x.apply(
                Op::ArgSort {
                    axis,
                    descending,
                    count: None,
                },
                &[],
            )],
        )],
        CompositeOp::Pad {
            axis,
            before,
            ref mode,
            ..
        } => vec![indexing::decompose_pad(
            x,
            axis,
            before,
            &result_types[0].dims[axis],
            mode,
        )],
        CompositeOp::Triangle {
            keeps_upper,
            offset,
        } => vec![indexing::decompose_triangle(x, keeps_upper, offset)],
        CompositeOp::OneHot { ref classes, .. } => vec![indexing::decompose_one_hot(x, classes)],
        CompositeOp::AddToView(ref view) => {
            vec![indexing::decompose_add_to_view(x, view, inputs[1])]
        }
        CompositeOp::Cross => vec![indexing::decompose_cross(x, inputs[1])],
        CompositeOp::Inverse => vec![x.apply(Op::Solve, &[indexing::make_identity(x)])],
        CompositeOp::WideningMatMul => vec![x.matmul(inputs[1])],

        CompositeOp::Unfold {
            windows,
            padding,
            ref positions,
        } => vec![window::decompose_unfold(
            x,
            windows,
            padding.get(),
            positions,
        )],
        CompositeOp::Fold { windows, ref image } => vec![window::decompose_fold(x, windows, image)],
        CompositeOp::ConvGradient { .. } | CompositeOp::PoolGradient(_) => {
            window::decompose_gradient(op, inputs, None)
        }

        CompositeOp::Softmax { is_log, axis_count } => {
            vec![nn::decompose_softmax(x, is_log, x.last_axes(axis_count))]
        }
        CompositeOp::SoftmaxGradient { axis_count } => {
            vec![(x - (x * inputs[1]).sum(x.last_axes(axis_count))) * inputs[1]]
        }
        CompositeOp::Standardize {
            is_centred,
            eps,
            axis_count,
        } => vec![nn::decompose_standardize(
            inputs,
            is_centred,
            eps.get(),
            x.last_axes(axis_count),
        )],
        CompositeOp::StandardizeGradient {
            is_centred,
            eps,
            axis_count,
        } => vec![nn::decompose_standardize_gradient(
            inputs, is_centred, eps, axis_count,
        )],
        CompositeOp::BatchNorm { axis } => vec![nn::decompose_batch_norm(inputs, axis)],
        CompositeOp::Attention { is_causal } => vec![nn::decompose_attention(inputs, is_causal)],
        CompositeOp::AttentionGradient { is_causal } => {
            nn::decompose_attention_gradient(x, &inputs[1..], is_causal)
        }
        CompositeOp::Rope => vec![nn::decompose_rope(x, inputs[1], inputs[2])],
        CompositeOp::Check(check) => vec![nn::decompose_check(x, check)],

        CompositeOp::Optimizer(op) => optimizer::decompose(op, inputs),
    };
    let dtypes = result_types
        .iter()
        .map(|ty| ty.element.dtype.expect("the element type is built in"));
    results
        .into_iter()
        .zip(dtypes)
        .map(|(result, dtype)| result.cast(dtype))
        .collect()
}

/// Decomposes the composites that `should_decompose` picks, and those in their definitions, until none is left.
/// It is given the function that holds the node. Ops on custom numbers are kept.
pub(crate) fn decompose_all(
    mut function: Function,
    builder: &Builder,
    should_decompose: &dyn Fn(&Function, &Node) -> bool,
) -> Function {
    loop {
        let is_picked = |node: &Node| {
            let mut values = node.inputs.iter().copied().chain(node.outputs());
            matches!(node.op, Op::Composite(_))
                && values.all(|value| function.get_type(value).element.dtype.is_some())
                && should_decompose(&function, node)
        };
        if !function.nodes().iter().any(is_picked) {
            return function;
        }
        function = rewrite(&function, builder, &mut |node, inputs| match &node.op {
            Op::Composite(op) if is_picked(node) => {
                let types =
                    Vec::from_iter(node.outputs().map(|value| function.get_type(value).clone()));
                Some(
                    decompose(op, inputs, &types)
                        .iter()
                        .map(|result| result.id)
                        .collect::<Vec<ValueId>>(),
                )
            }
            _ => None,
        });
    }
}
