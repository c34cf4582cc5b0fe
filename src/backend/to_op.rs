//! The IR op that each kernel implements. A backend that records ops stores that in place of the kernel.

use crate::cpu::Map;
#[cfg(feature = "std")]
use {
    crate::cpu::{ErasedKernel, erase_map},
    crate::element::Input,
    crate::ir::Op,
};

pub trait ToOp {
    /// The recorder fills in the attributes that a kernel takes from its result's sizes, such as `keepdim`.
    #[cfg(feature = "std")]
    fn to_op(&self) -> Op;
}

#[cfg(not(feature = "std"))]
impl<Kernel: core::fmt::Debug> ToOp for Kernel {}

/// An elementwise op that every backend takes, which is any but a closure.
pub trait Recordable<A, B = (), C = ()>: Map<A, B, C> + ToOp {
    #[cfg(feature = "std")]
    fn erase(&self) -> ErasedKernel;
}

#[cfg(not(feature = "std"))]
impl<A, B, C, M: Map<A, B, C> + core::fmt::Debug> Recordable<A, B, C> for M {}

#[cfg(feature = "std")]
impl<A: Input, B: Input, C: Input, M: Map<A, B, C> + ToOp + Copy + Send + 'static>
    Recordable<A, B, C> for M
{
    fn erase(&self) -> ErasedKernel {
        erase_map(*self)
    }
}

/// Each row is `[generics] Type: |pattern| op;`, where the pattern matches the kernel.
macro_rules! impl_to_op {
    ($([$($generics:tt)*] $kernel:ty: |$pattern:pat_param| $op:expr;)*) => {$(
        #[cfg(feature = "std")]
        impl<$($generics)*> $crate::backend::ToOp for $kernel {
            fn to_op(&self) -> $crate::ir::Op {
                let $pattern = *self;
                $op.into()
            }
        }
    )*};
}
pub(crate) use impl_to_op;

#[cfg(feature = "std")]
const _: () = {
    use crate::cpu::{self, ByRows, FromMoments, Pad, Reduce};
    use crate::element::{DType, Element, ElementType, Float};
    use crate::ir::*;
    use crate::layout::Einsum;

    macro_rules! reductions {
        ($($kind:ident $enum:ident: $($fold:ty => $op:ident),*;)*) => {
            impl_to_op! {$($([] Reduce<$fold>: |kernel| $kind::Reduce { op: $enum::$op, axes: kernel.axes, keepdim: false };)*)*}
        };
    }

    reductions! {
        Op ReduceOp: cpu::Sum => Sum, cpu::Prod => Prod, cpu::Max => Max, cpu::Min => Min, cpu::ArgExtreme<cpu::Max> => ArgMax, cpu::ArgExtreme<cpu::Min> => ArgMin;
        CompositeOp CompositeReduce: cpu::Mean => Mean, cpu::WideMean => WideMean, cpu::Norm => Norm, cpu::WideNorm => WideNorm, cpu::LogSum => LogSum,
            cpu::Any => Any, cpu::All => All, cpu::CountNonzero => CountNonzero;
    }

    impl_to_op! {
        [const ROOT: bool] FromMoments<cpu::Variance<ROOT>>: |FromMoments { statistic, axes }| {
            let statistic = Statistic::Variance { is_root: ROOT, correction: statistic.correction, factor: statistic.factor.into() };
            CompositeOp::Statistic { statistic, axes }
        };
        [] FromMoments<cpu::MeanSquare>: |FromMoments { axes, .. }| CompositeOp::Statistic { statistic: Statistic::MeanSquare, axes };
        [] FromMoments<cpu::BatchStatistic>: |FromMoments { statistic, axes }| {
            let eps = statistic.eps.into();
            let statistic = match statistic.term {
                cpu::BatchTerm::Mean => Statistic::BatchMean { eps },
                cpu::BatchTerm::Residual => Statistic::BatchResidual { eps },
                cpu::BatchTerm::InverseStd => Statistic::BatchInverseStd { eps },
            };
            CompositeOp::Statistic { statistic, axes }
        };
        [const PRODUCT: bool] cpu::Cumulative<PRODUCT>: |kernel| {
            Op::Cumulative { op: if PRODUCT { CumulativeOp::Prod } else { CumulativeOp::Sum }, axis: kernel.axis }
        };
        [] cpu::Sort<cpu::SortedValues>: |cpu::Sort { axis, descending, .. }| CompositeOp::Sort { axis, descending };
        [] cpu::Sort<cpu::SortedIndices>: |cpu::Sort { axis, descending, is_partial, .. }| {
            Op::ArgSort { axis, descending, count: is_partial.then_some(DimExpr::ZERO) }
        };

        [] cpu::Concat: |cpu::Concat { axis, is_new }| Op::Concat { axis, is_new };
        [T: Element] cpu::PadAxis<T>: |cpu::PadAxis { axis, before, repeats, padding, pad }| {
            let mode = match pad {
                Pad::Constant(value) => PadMode::Constant(Literal::scalar(value)),
                Pad::Replicate => PadMode::Replicate,
                Pad::Reflect => PadMode::Reflect,
                Pad::Circular => PadMode::Circular,
            };
            CompositeOp::Pad { axis, before, repeats, padding, mode }
        };
        [] cpu::Triangle: |cpu::Triangle { keeps_upper, offset }| CompositeOp::Triangle { keeps_upper, offset };
        [] cpu::IndexSelect: |cpu::IndexSelect { axis }| Op::IndexSelect { axis };
        [] cpu::Gather: |cpu::Gather { axis }| Op::Gather { axis };
        [U: Element] cpu::OneHot<U>: |_| CompositeOp::OneHot { classes: DimExpr::ZERO, element: ElementType::of::<U>() };
        [] cpu::Scatter<cpu::Replace>: |cpu::Scatter { axis, by_slices, .. }| Op::Scatter { axis, by_slices, accumulates: false };
        [] cpu::Scatter<cpu::Accumulate>: |cpu::Scatter { axis, by_slices, .. }| Op::Scatter { axis, by_slices, accumulates: true };
        [] cpu::UpdateSlice: |cpu::UpdateSlice { axis }| Op::UpdateSlice { axis };

        [] cpu::MatMul: |_| Op::MatMul;
        [] Einsum: |equation| Op::Einsum(equation);
        [] cpu::Cross: |_| CompositeOp::Cross;
        [] cpu::Convolve: |cpu::Convolve { windows, groups }| Op::Conv { windows, groups };
        [] cpu::Pool<cpu::Max>: |cpu::Pool { windows, axes, .. }| Op::Pool(Pooling { op: PoolOp::Max, windows, axis_count: axes });
        [] cpu::Pool<cpu::Mean>: |cpu::Pool { windows, axes, counts_padding, .. }| {
            Op::Pool(Pooling { op: PoolOp::Mean { counts_padding }, windows, axis_count: axes })
        };
        [] cpu::Solve: |_| Op::Solve;
        [] cpu::Det: |_| Op::Det;
        [] cpu::Cholesky: |_| Op::Cholesky;
        [T: Float] cpu::RandomSample<cpu::UnitInterval, T>: |_| Op::Random { distribution: Distribution::Uniform, dtype: DType::of::<T>() };
        [T: Float] cpu::RandomSample<cpu::Normal, T>: |_| Op::Random { distribution: Distribution::Normal, dtype: DType::of::<T>() };

        [const LOG: bool] ByRows<cpu::Softmax<LOG>>: |kernel| CompositeOp::Softmax { is_log: LOG, axis_count: kernel.axes };
        [const CENTRED: bool] ByRows<cpu::Standardize<CENTRED>>: |ByRows { op, axes }| {
            CompositeOp::Standardize { is_centred: CENTRED, eps: op.eps.into(), axis_count: axes }
        };
        [] cpu::BatchNorm: |cpu::BatchNorm { axis }| CompositeOp::BatchNorm { axis };
        [] cpu::Attention: |cpu::Attention { is_causal }| CompositeOp::Attention { is_causal };
        [] cpu::Rope: |_| CompositeOp::Rope;
        [] cpu::CheckProbabilities: |_| CompositeOp::Check(Check::Probabilities);
        [] cpu::CheckTokens: |kernel| CompositeOp::Check(Check::Tokens { count: kernel.token_count });

        [] cpu::IncrementStep: |cpu::IncrementStep(betas)| CompositeOp::Optimizer(OptimizerOp::IncrementStep { betas: betas.map(Into::into) });
        [] cpu::SgdRule: |cpu::SgdRule { momentum, is_nesterov, weight_decay }| {
            CompositeOp::Optimizer(OptimizerOp::Sgd { momentum: momentum.into(), is_nesterov, weight_decay: weight_decay.into() })
        };
        [const DECOUPLED: bool] cpu::AdamRule<DECOUPLED>: |cpu::AdamRule { betas, eps, weight_decay }| {
            let [eps, weight_decay] = [eps.into(), weight_decay.into()];
            CompositeOp::Optimizer(OptimizerOp::Adam { betas: betas.map(Into::into), eps, weight_decay, is_decoupled: DECOUPLED })
        };
    }
};
