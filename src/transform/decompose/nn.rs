//! The definitions of softmax, the norms, attention and their gradients.

use crate::ir::elementwise::{Affine, HalfDifference};
use crate::ir::{Check, CompositeOp, DimExpr, FloatBits, Var};
use crate::layout::AxisSet;

/// Swaps the heads and the positions.
const SWAP_HEADS: [usize; 4] = [0, 2, 1, 3];
const KEYS: AxisSet = AxisSet::range(3..4);

pub(super) fn decompose_softmax(x: Var, is_log: bool, axes: AxisSet) -> Var {
    let shifted = x - x.detach().max(axes);
    let powers = shifted.exp();
    if is_log {
        shifted - powers.sum(axes).log()
    } else {
        powers / powers.sum(axes)
    }
}

fn subtract_mean(x: Var, is_centred: bool, axes: AxisSet) -> Var {
    if is_centred { x - x.mean(axes) } else { x }
}

/// 0 in place of a division by zero.
fn compute_inverse_std(deviations: Var, eps: f64, axes: AxisSet) -> Var {
    let variance = deviations.square().mean(axes) + eps;
    if eps > 0.0 {
        variance.rsqrt()
    } else {
        variance.rsqrt().zero_where(variance.eq(0.0))
    }
}

pub(super) fn decompose_standardize<'a>(
    inputs: &[Var<'a>],
    is_centred: bool,
    eps: f64,
    axes: AxisSet,
) -> Var<'a> {
    let deviations = subtract_mean(inputs[0], is_centred, axes);
    let standardized = deviations * compute_inverse_std(deviations, eps, axes);
    match *inputs {
        [_, weight, bias] if is_centred => standardized * weight + bias,
        [_, weight, _] => standardized * weight,
        _ => standardized,
    }
}

pub(super) fn decompose_standardize_gradient<'a>(
    inputs: &[Var<'a>],
    is_centred: bool,
    eps: FloatBits,
    axis_count: usize,
) -> Var<'a> {
    let x = inputs[1];
    let axes = x.last_axes(axis_count);
    let weighted = inputs[0] * inputs[2];
    let standardized = x.apply(
        CompositeOp::Standardize {
            is_centred,
            eps,
            axis_count,
        },
        &[],
    );
    let tangential = subtract_mean(weighted, is_centred, axes)
        - standardized * (weighted * standardized).mean(axes);
    tangential * compute_inverse_std(subtract_mean(x, is_centred, axes), eps.get(), axes)
}

pub(super) fn decompose_batch_norm<'a>(inputs: &[Var<'a>], axis: usize) -> Var<'a> {
    let x = inputs[0];
    let first = if inputs.len() > 4 { 3 } else { 1 };
    let [mean, scale, shift] = [0, 1, 2].map(|index| inputs[first + index].align_channels(x, axis));
    x.apply(HalfDifference, &[mean])
        .apply(Affine(x.dtype()), &[scale, shift])
}

/// The dims of `x`, with its heads split into those of the keys and a group for each.
fn split_heads(x: Var, key_heads: &DimExpr, group: DimExpr) -> Vec<DimExpr> {
    let dims = x.dims();
    [&dims[..1], &[key_heads.clone(), group], &dims[2..]].concat()
}

/// Repeats each head of the keys or values for the queries that share it.
fn repeat_heads<'a>(x: Var<'a>, queries: Var<'a>) -> Var<'a> {
    let key_heads = x.dim(1);
    if key_heads == queries.dim(1) {
        return x;
    }
    x.reshape(&split_heads(x, &key_heads, DimExpr::ONE))
        .broadcast_to(&split_heads(x, &key_heads, queries.dim(1) / &key_heads))
        .reshape(&x.get_type().with_dim(1, queries.dim(1)).dims)
}

/// The transpose of `repeat_heads`.
fn sum_heads<'a>(x: Var<'a>, keys: Var<'a>) -> Var<'a> {
    let key_heads = keys.dim(1);
    x.reshape(&split_heads(x, &key_heads, x.dim(1) / &key_heads))
        .sum(AxisSet::range(2..3))
        .reshape(&keys.dims())
}

fn compute_scale(queries: Var) -> Var {
    queries
        .make_count(AxisSet::range(3..4))
        .rsqrt()
        .cast(queries.dtype())
}

/// A query whose keys are all masked gets zeros.
fn compute_probabilities<'a>(inputs: &[Var<'a>], is_causal: bool) -> Var<'a> {
    let queries = inputs[0];
    let (starts, biases): (Vec<Var>, Vec<Var>) =
        inputs[3..].iter().partition(|input| input.rank() == 0);
    let scores =
        queries.matmul(repeat_heads(inputs[1], queries).transpose()) * compute_scale(queries);
    let mut scores = biases
        .into_iter()
        .fold(scores, |scores, bias| scores + bias);
    if is_causal {
        let positions = starts
            .into_iter()
            .fold(queries.make_iota(queries.dim(2), 1), |positions, start| {
                positions + start.maximum(0.0)
            });
        scores = queries
            .make_iota(scores.dim(3), 0)
            .gt(positions)
            .select(f64::NEG_INFINITY, scores);
    }
    let softmax = CompositeOp::Softmax {
        is_log: false,
        axis_count: 1,
    };
    let is_fully_masked = scores.max(KEYS).eq(f64::NEG_INFINITY);
    scores
        .zero_where(is_fully_masked)
        .apply(softmax, &[])
        .zero_where(is_fully_masked)
}

pub(super) fn decompose_attention<'a>(inputs: &[Var<'a>], is_causal: bool) -> Var<'a> {
    compute_probabilities(inputs, is_causal)
        .matmul(repeat_heads(inputs[2], inputs[0]))
        .permute(&SWAP_HEADS)
}

pub(super) fn decompose_attention_gradient<'a>(
    gradient: Var<'a>,
    inputs: &[Var<'a>],
    is_causal: bool,
) -> Vec<Var<'a>> {
    let [queries, keys, values] = [inputs[0], inputs[1], inputs[2]];
    let probabilities = compute_probabilities(inputs, is_causal);
    let score_gradients = gradient
        .matmul(repeat_heads(values, queries).transpose())
        .apply(
            CompositeOp::SoftmaxGradient { axis_count: 1 },
            &[probabilities],
        )
        * compute_scale(queries);
    [
        score_gradients.matmul(repeat_heads(keys, queries)),
        sum_heads(score_gradients.transpose().matmul(queries), keys),
        sum_heads(probabilities.transpose().matmul(gradient), values),
    ]
    .map(|result| result.permute(&SWAP_HEADS))
    .into()
}

pub(super) fn decompose_rope<'a>(x: Var<'a>, cosines: Var<'a>, sines: Var<'a>) -> Var<'a> {
    let half = cosines.dim(1);
    let [cosines, sines] =
        [cosines, sines].map(|table| table.reshape(&[table.dim(0), DimExpr::ONE, half.clone()]));
    let [first, second] = [DimExpr::ZERO, half.clone()].map(|start| x.narrow(3, start, &half));
    Var::concat(
        &[
            first * cosines - second * sines,
            second * cosines + first * sines,
        ],
        3,
    )
}

/// No primitive raises an error by itself. An invalid token becomes an index that `IndexSelect` rejects, and an
/// invalid probability becomes NaN.
pub(super) fn decompose_check(x: Var, check: Check) -> Var {
    match check {
        Check::Tokens { count } => x.lt(0.0).select(DimExpr::from(count), x),
        Check::Probabilities => (x.lt(0.0) | x.gt(1.0)).select(f64::NAN, x),
    }
}
