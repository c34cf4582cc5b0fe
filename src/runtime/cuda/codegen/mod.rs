//! Writes the CUDA C of each op, for the layouts of its operands.
//!
//! No kernel adds with atomics, so the bits are the same on every run. A kernel that finds an invalid index reports it,
//! and does not use it.

mod attention;
mod contraction;
mod generator;
mod indexing;
mod linalg;
mod matmul;
mod normalize;
mod operation;
mod optimizer;
mod random;
mod reduce;
mod rows;
mod scalar;
mod sort;
mod window;

pub(super) use generator::{Argument, Generator, Launch, Source};
pub(super) use operation::Operation;

use crate::ir::{CompositeOp, CompositeReduce, Op};

pub(super) const PRELUDE: &str = include_str!("prelude.cuh");

/// The other composites run as their decompositions.
pub(super) fn has_kernel(op: &CompositeOp) -> bool {
    use CompositeOp::*;
    match op {
        Elementwise(op) => scalar::get_composite_formula(op).is_some(),
        Reduce { op, .. } => !matches!(
            op,
            CompositeReduce::Any | CompositeReduce::All | CompositeReduce::CountNonzero
        ),
        Statistic { .. }
        | OneHot { .. }
        | AddToView(_)
        | Inverse
        | Unfold { .. }
        | Fold { .. }
        | ConvGradient { .. }
        | Softmax { .. }
        | Standardize { .. }
        | StandardizeGradient { .. }
        | Attention { .. }
        | AttentionGradient { .. }
        | Rope
        | Check(_)
        | Optimizer(_) => true,
        Sort { .. }
        | Pad { .. }
        | Triangle { .. }
        | Cross
        | WideningMatMul
        | PoolGradient(_)
        | BatchNorm { .. }
        | SoftmaxGradient { .. }
        | CumprodGradient => false,
    }
}

fn generate(generator: &Generator, operation: &Operation) {
    if operation.op.is_update() {
        for (source, target) in operation
            .inputs
            .iter()
            .zip(&operation.outputs)
            .filter(|(source, target)| source.buffer != target.buffer)
        {
            indexing::generate_copy(generator, source, target);
        }
    }
    if operation
        .outputs
        .iter()
        .all(|output| output.layout.is_empty())
        && !matches!(operation.op, Op::Scatter { .. })
    {
        return;
    }
    match *operation.op {
        Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Select | Op::Cast(_) => {
            scalar::generate_elementwise(generator, operation)
        }
        Op::Copy => indexing::generate_copy(generator, &operation.inputs[0], &operation.outputs[0]),
        Op::Iota(_) => generator.launch_elementwise(&operation.outputs[0], "i"),
        Op::Reduce { op, axes, .. } => reduce::generate_primitive(generator, operation, op, axes),
        Op::Cumulative { op, axis } => reduce::generate_cumulative(generator, operation, op, axis),
        Op::ArgSort {
            axis, descending, ..
        } => sort::generate_argsort(generator, operation, axis, descending),
        Op::Concat { axis, is_new } => {
            indexing::generate_concat(generator, operation, axis, is_new)
        }
        Op::IndexSelect { axis } => indexing::generate_gather(generator, operation, axis, true),
        Op::Gather { axis } => indexing::generate_gather(generator, operation, axis, false),
        Op::Scatter {
            axis,
            by_slices,
            accumulates,
        } => indexing::generate_scatter(generator, operation, axis, by_slices, accumulates),
        Op::UpdateSlice { axis } => indexing::generate_update_slice(generator, operation, axis),
        Op::MatMul => matmul::generate_matmul(generator, operation),
        Op::Conv { windows, groups } => {
            window::generate_conv(generator, operation, windows, groups)
        }
        Op::Pool(pooling) => window::generate_pool(generator, operation, pooling),
        Op::Solve => linalg::generate_solve(generator, operation),
        Op::Det => linalg::generate_det(generator, operation),
        Op::Cofactor => linalg::generate_cofactor(generator, operation),
        Op::Cholesky => linalg::generate_cholesky(generator, operation),
        Op::Random { distribution, .. } => {
            random::generate_random(generator, operation, distribution)
        }
        Op::Composite(ref op) => generate_composite(generator, operation, op),
        Op::Input(_)
        | Op::Constant(_)
        | Op::Size(..)
        | Op::Identity(_)
        | Op::View(_)
        | Op::Einsum(_)
        | Op::Fusion(_) => {
            unreachable!(
                "{} is resolved before code is generated",
                operation.op.name()
            )
        }
    }
}

fn generate_composite(generator: &Generator, operation: &Operation, op: &CompositeOp) {
    use CompositeOp::*;
    match *op {
        Elementwise(_) => scalar::generate_elementwise(generator, operation),
        Reduce { op, axes, .. } => reduce::generate_composite(generator, operation, op, axes),
        Statistic { statistic, axes } => {
            normalize::generate_statistic(generator, operation, statistic, axes)
        }
        OneHot { .. } => indexing::generate_one_hot(generator, operation),
        AddToView(ref view) => indexing::generate_add_to_view(generator, operation, view),
        Inverse => linalg::generate_solve(generator, operation),
        Unfold {
            windows, padding, ..
        } => window::generate_unfold(generator, operation, windows, padding.get()),
        Fold { windows, .. } => window::generate_fold(generator, operation, windows),
        ConvGradient { windows, groups } => {
            window::generate_conv_gradient(generator, operation, windows, groups)
        }
        Softmax { is_log, axis_count } => {
            normalize::generate_softmax(generator, operation, is_log, axis_count)
        }
        Standardize {
            is_centred,
            eps,
            axis_count,
        } => {
            normalize::generate_standardize(generator, operation, is_centred, eps.get(), axis_count)
        }
        StandardizeGradient {
            is_centred,
            eps,
            axis_count,
        } => normalize::generate_standardize_gradient(
            generator,
            operation,
            is_centred,
            eps.get(),
            axis_count,
        ),
        Attention { is_causal } => attention::generate_attention(generator, operation, is_causal),
        AttentionGradient { is_causal } => {
            attention::generate_attention_gradient(generator, operation, is_causal)
        }
        Rope => attention::generate_rope(generator, operation),
        Check(check) => indexing::generate_check(generator, operation, check),
        Optimizer(op) => optimizer::generate_step(generator, operation, op),
        _ => unreachable!("{op:?} has no kernel, so it was decomposed"),
    }
}
