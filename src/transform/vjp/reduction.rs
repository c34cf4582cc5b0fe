//! The rules of reductions, statistics and running totals.

use super::step::Step;
use crate::ir::elementwise::HalfDifference;
use crate::ir::{
    CompositeOp, CompositeReduce, CumulativeOp, GradientRoute, Op, ReduceOp, Statistic, Var,
};
use crate::layout::AxisSet;

/// The input, and the result and its gradient with the reduced axes kept.
fn get_operands<'a>(step: &Step<'_, 'a>, axes: AxisSet) -> [Var<'a>; 3] {
    let x = step.input(0);
    let dims = x.keep_dims(axes);
    [
        x,
        step.output().reshape(&dims),
        step.gradient.reshape(&dims),
    ]
}

pub(super) fn differentiate_reduce(step: &mut Step, op: ReduceOp, axes: AxisSet) {
    let [x, y, g] = get_operands(step, axes);
    step.accumulate(0, || match op {
        ReduceOp::Sum => g.broadcast_to(&x.dims()),
        ReduceOp::Max | ReduceOp::Min => x.share_among_extrema(y, g, axes),
        // A product is the last of the running products.
        ReduceOp::Prod => {
            let rows = x.to_rows(axes);
            let g = g.to_rows(axes).broadcast_to(&rows.dims()).shift(
                1,
                rows.dim(1).maximum(1) - 1,
                0.0,
            );
            g.apply(CompositeOp::CumprodGradient, &[rows])
                .restore_axes(&x.dims(), axes)
        }
        ReduceOp::ArgMax | ReduceOp::ArgMin => unreachable!("an index has no gradient"),
    });
}

pub(super) fn differentiate_cumulative(step: &mut Step, op: CumulativeOp, axis: usize) {
    let x = step.input(0);
    let g = step.gradient;
    let axes = AxisSet::NONE.with(axis);
    step.accumulate(0, || match op {
        CumulativeOp::Sum => g
            .flip(axis)
            .apply(Op::Cumulative { op, axis }, &[])
            .flip(axis),
        CumulativeOp::Prod => g
            .to_rows(axes)
            .apply(CompositeOp::CumprodGradient, &[x.to_rows(axes)])
            .restore_axes(&x.dims(), axes),
    });
}

/// `(x - mean) / std` over any axes, at any scale. Unless `is_centred`, the mean is taken to be 0.
fn standardize(x: Var, is_centred: bool, axes: AxisSet) -> Var {
    let op = CompositeOp::Standardize {
        is_centred,
        eps: 0.0.into(),
        axis_count: 1,
    };
    x.to_rows(axes).apply(op, &[]).restore_axes(&x.dims(), axes)
}

pub(super) fn differentiate_composite(step: &mut Step, op: CompositeReduce, axes: AxisSet) {
    let [x, y, g] = get_operands(step, axes);
    step.accumulate(0, || match op {
        CompositeReduce::Mean | CompositeReduce::WideMean => {
            (g / x.count_over(axes)).broadcast_to(&x.dims())
        }
        // It does not divide by the result, which may have overflowed or underflowed.
        CompositeReduce::Norm => (g / x.make_count(axes).sqrt().cast(g.dtype()))
            .guarded_product(standardize(x, false, axes)),
        CompositeReduce::WideNorm => (g / y)
            .zero_where(y.eq(0.0))
            .cast(x.dtype())
            .guarded_product(x),
        CompositeReduce::LogSum => g.guarded_product((-y).exp()).broadcast_to(&x.dims()),
        CompositeReduce::Any | CompositeReduce::All | CompositeReduce::CountNonzero => {
            unreachable!("{op:?} has no gradient")
        }
    });
}

/// The sums among the operands get no gradient: they are functions of the first.
pub(super) fn differentiate_statistic(step: &mut Step, statistic: Statistic, axes: AxisSet) {
    let [x, y, g] = get_operands(step, axes);
    let [second, third] = [1, 2].map(|index| step.input(index));
    let count = x.make_count(axes);
    match statistic {
        Statistic::Variance {
            is_root,
            correction,
            factor,
        } => step.accumulate(0, || {
            let divisor = (count - correction as f64).maximum(0.0) / factor.get();
            let standardized = standardize(x, true, axes);
            if is_root {
                return (g / (count * divisor).sqrt().cast(g.dtype()))
                    .guarded_product(standardized);
            }
            // The deviations are the product of the standardised values and the standard deviation, both in range.
            let statistic = Statistic::Variance {
                is_root: true,
                correction: 0,
                factor: 1.0.into(),
            };
            let std = x
                .apply(CompositeOp::Statistic { statistic, axes }, &[second, third])
                .reshape(&g.dims());
            let g = g * (2.0 / divisor).cast(g.dtype());
            let gradient = g.guarded_product(std).guarded_product(standardized);
            let formula = g * (x - x.mean(axes));
            gradient.apply(
                Op::Identity(GradientRoute::Second),
                &[formula.zero_where(gradient.eq(0.0) & !formula.isfinite())],
            )
        }),
        Statistic::MeanSquare => {
            let term = (step.gradient * (4.0 / count).cast(g.dtype()))
                .guarded_product(x.apply(HalfDifference, &[second]));
            step.accumulate(1, || -term);
            step.accumulate(0, || term);
        }
        // Only a gradient of a gradient reaches these.
        Statistic::BatchMean { .. } => {
            step.accumulate(0, || (g / x.count_over(axes)).broadcast_to(&x.dims()))
        }
        Statistic::BatchResidual { .. } => {}
        Statistic::BatchInverseStd { .. } => step.accumulate(0, || {
            -(g * y * y * y) / x.count_over(axes) * (x - x.mean(axes))
        }),
    }
}
