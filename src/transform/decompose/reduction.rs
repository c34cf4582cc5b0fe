//! The definitions of the composite reductions and statistics.

use crate::element::DType;
use crate::ir::{CompositeReduce, CumulativeOp, Op, Statistic, Var};
use crate::layout::AxisSet;

/// The result keeps the axes.
pub(super) fn decompose(op: CompositeReduce, x: Var, axes: AxisSet) -> Var {
    // An `f64` counts exactly, and its kernels are built already.
    let count_true = |mask| Var::cast(mask, DType::F64).sum(axes);
    match op {
        CompositeReduce::Mean | CompositeReduce::WideMean => x.sum(axes) / x.count_over(axes),
        CompositeReduce::Norm => compute_norm(x, axes),
        CompositeReduce::WideNorm => compute_norm(x.cast(DType::F64), axes),
        CompositeReduce::LogSum => x.sum(axes).log(),
        CompositeReduce::Any => count_true(x.cast(DType::Bool)).ne(0.0),
        CompositeReduce::All => count_true(!x.cast(DType::Bool)).eq(0.0),
        CompositeReduce::CountNonzero => count_true(x.cast(DType::Bool)),
    }
}

/// The squares are those of elements scaled to at most 1, so they stay in range.
fn compute_norm(x: Var, axes: AxisSet) -> Var {
    let largest = x.detach().abs().max(axes);
    let scale = (largest.eq(0.0) | !largest.isfinite()).select(1.0, largest);
    (x / scale).square().sum(axes).sqrt() * scale
}

pub(super) fn decompose_statistic<'a>(
    statistic: Statistic,
    inputs: &[Var<'a>],
    axes: AxisSet,
) -> Var<'a> {
    let [x, squares, mean] = [inputs[0], inputs[1], inputs[2]];
    let count = x.count_over(axes);
    match statistic {
        Statistic::Variance {
            is_root,
            correction,
            factor,
        } => {
            let variance = squares / (count - correction).maximum(0) * factor.get();
            if is_root { variance.sqrt() } else { variance }
        }
        Statistic::MeanSquare => inputs[2] / count,
        Statistic::BatchMean { .. } => mean,
        Statistic::BatchResidual { .. } => mean.make_full(&mean.dims(), 0.0),
        Statistic::BatchInverseStd { eps } => (squares / count + eps.get()).rsqrt(),
    }
}

/// It divides by nothing, so zeros need no special case. The number of ops depends on the length of the rows.
pub(super) fn decompose_cumprod_gradient<'a>(gradient: Var<'a>, x: Var<'a>) -> Var<'a> {
    // An element gets `g[i] + x[i + 1] * (g[i + 1] + ..)` from the later ones. Each round doubles the terms.
    let len = x.read_size(&x.dim(1));
    let mut sums = gradient.flip(1);
    let mut factors = x.flip(1).shift(1, 1, 0.0);
    let mut distance = 1;
    while distance < len {
        sums = sums + factors * sums.shift(1, distance, 0.0);
        factors = factors * factors.shift(1, distance, 0.0);
        distance *= 2;
    }
    sums.flip(1)
        * x.shift(1, 1, 1.0).apply(
            Op::Cumulative {
                op: CumulativeOp::Prod,
                axis: 1,
            },
            &[],
        )
}
