//! The kernel table, keyed by op and element types.
//!
//! The `f32` and `f64` kernels that transforms need, and the common ones, are compiled here. The front end
//! registers each kernel that it traces, so one for another type or a rare op costs only those who use it. Its crate
//! links to this one's copy of a loop, if there is one, as the loops are `#[inline(never)]`.

use crate::cpu::{
    self, Baseline, ByRows, ErasedKernel, GradientByRows, Kernel, Map, Reduce, erase_kernel,
    erase_map, erase_update,
};
use crate::element::math::Ieee;
use crate::element::{DType, Element, ElementType, Float};
use crate::ir::elementwise::*;
use crate::ir::{
    CompositeOp, CompositeReduce, CumulativeOp, Function, Literal, Node, Op, ReduceOp, Statistic,
    ValueId,
};
use crate::tensor::{binary, choose, unary};
use half::{bf16, f16};
use rustc_hash::FxHashMap;
use std::marker::PhantomData;

/// The element types of the first operand, of the last, and of the first result.
type Elements = [&'static ElementType; 3];

/// With the op, it picks a kernel. The operand count tells a norm with weights from one without.
type Signature = (Elements, usize);

#[derive(Clone, Default)]
pub(crate) struct KernelTable(FxHashMap<Op, Vec<(Signature, ErasedKernel)>>);

fn get_signature(function: &Function, node: &Node) -> Signature {
    let operands = [node.inputs.first(), node.inputs.last(), None];
    (
        operands.map(|value: Option<&ValueId>| {
            function
                .get_type(value.copied().unwrap_or(node.output()))
                .element
        }),
        node.inputs.len(),
    )
}

impl KernelTable {
    pub(crate) fn register(
        &mut self,
        function: &Function,
        node: &Node,
        make_kernel: &mut dyn FnMut() -> ErasedKernel,
    ) {
        if self.find_registered(function, node).is_none() {
            self.0
                .entry(node.op.clone())
                .or_default()
                .push((get_signature(function, node), make_kernel()));
        }
    }

    pub(crate) fn find_registered(
        &self,
        function: &Function,
        node: &Node,
    ) -> Option<&ErasedKernel> {
        let signature = get_signature(function, node);
        self.0
            .get(&node.op)?
            .iter()
            .find(|entry| entry.0 == signature)
            .map(|(_, kernel)| kernel)
    }

    pub(super) fn find(
        &self,
        function: &Function,
        node: &Node,
        symbols: &[i64],
    ) -> Option<ErasedKernel> {
        self.find_registered(function, node)
            .cloned()
            .or_else(|| find_builtin(&node.op, get_signature(function, node), symbols))
    }
}

/// How many operands, after the targets of an update, are the kernel's `values`. The rest are auxiliary.
pub(super) fn count_values(op: &Op, operands: &[cpu::BufferRef]) -> usize {
    match op {
        Op::Composite(CompositeOp::Statistic {
            statistic: Statistic::MeanSquare,
            ..
        }) => 2,
        Op::IndexSelect { .. }
        | Op::Gather { .. }
        | Op::Composite(CompositeOp::Statistic { .. } | CompositeOp::WideningMatMul) => 1,
        Op::Composite(CompositeOp::Attention { .. } | CompositeOp::AttentionGradient { .. }) => {
            operands
                .iter()
                .filter(|operand| operand.element.is_float())
                .count()
        }
        _ if op.is_update() => operands.len().min(1),
        _ => operands.len(),
    }
}

fn find_builtin(
    op: &Op,
    (elements, input_count): Signature,
    symbols: &[i64],
) -> Option<ErasedKernel> {
    let [first, last, result] = [elements[0].dtype?, elements[1].dtype?, elements[2].dtype?];
    match (op, if *op == Op::Select { result } else { first }) {
        (Op::Cast(_), _) => find_cast(first, result),
        (Op::Composite(CompositeOp::WideningMatMul), _) if last == DType::F16 => {
            Some(erase_kernel::<f32, f16, _>(cpu::WideningMatMul))
        }
        (Op::Composite(CompositeOp::WideningMatMul), _) => {
            Some(erase_kernel::<f32, bf16, _>(cpu::WideningMatMul))
        }
        (&Op::Composite(CompositeOp::Elementwise(Affine(dtype))), _) if dtype != first => None,
        (_, DType::F32) => {
            find_elementwise::<f32>(op).or_else(|| find_float::<f32>(op, input_count, symbols))
        }
        (_, DType::F64) => {
            find_elementwise::<f64>(op).or_else(|| find_float::<f64>(op, input_count, symbols))
        }
        (_, DType::I64) => find_index(op),
        (_, DType::Bool) => find_mask(op),
        _ => None,
    }
}

fn find_cast(source: DType, target: DType) -> Option<ErasedKernel> {
    macro_rules! casts {
        ($($source:ty => $target:ty, $wrap:expr;)*) => {$(
            if (source, target) == const { (DType::of::<$source>(), DType::of::<$target>()) } {
                return Some(erase_map::<$source, (), (), _>($wrap(unary::Cast::<$target>(PhantomData))));
            }
        )*};
    }
    use std::convert::identity;
    casts! {
        f32 => f64, identity; f64 => f32, identity;
        f16 => f32, identity; f32 => f16, identity;
        bf16 => f32, identity; f32 => bf16, identity;
        bool => f32, identity; bool => f64, identity;
        f32 => bool, Baseline; f64 => bool, Baseline; f64 => i64, Baseline;
    }
    None
}

/// An op that only decompositions add, or that the front end registers whenever a gradient needs it, is `Baseline`.
fn find_elementwise<F: Float<Native = F, Abs = F> + Ieee>(op: &Op) -> Option<ErasedKernel> {
    let to_float = |literal: &Literal| literal.get_scalar::<F>();
    Some(match op {
        Op::Unary(op) => match op {
            Neg => erase_unary::<F>(unary::Neg),
            Abs => erase_unary::<F>(unary::Abs),
            Exp => erase_unary::<F>(unary::Exp),
            Log => erase_unary::<F>(unary::Log),
            Sqrt => erase_unary::<F>(unary::Sqrt),
            Sin => erase_unary::<F>(unary::Sin),
            Cos => erase_unary::<F>(unary::Cos),
            Sinh => erase_unary::<F>(unary::Sinh),
            Cosh => erase_unary::<F>(unary::Cosh),
            Tanh => erase_unary::<F>(unary::Tanh),
            Signbit => erase_unary::<F>(Baseline(unary::Signbit)),
            Floor => erase_unary::<F>(Baseline(unary::Floor)),
            Round => erase_unary::<F>(Baseline(unary::Round)),
            Erf => erase_unary::<F>(Baseline(unary::Erf)),
            Tan => erase_unary::<F>(Baseline(unary::Tan)),
            Atan => erase_unary::<F>(Baseline(unary::Atan)),
            _ => return None,
        },
        Op::Binary(op) => match op {
            Add => erase_binary::<F>(binary::Add),
            Sub => erase_binary::<F>(binary::Sub),
            Mul => erase_binary::<F>(binary::Mul),
            Div => erase_binary::<F>(binary::Div),
            Maximum => erase_binary::<F>(binary::Maximum),
            Minimum => erase_binary::<F>(binary::Minimum),
            Rem => erase_binary::<F>(Baseline(binary::Rem)),
            Pow => erase_binary::<F>(Baseline(binary::Pow)),
            _ => return None,
        },
        Op::Compare(op) => match op {
            Eq => erase_binary::<F>(binary::Eq),
            Lt => erase_binary::<F>(binary::Lt),
            Gt => erase_binary::<F>(binary::Gt),
            Ne => erase_binary::<F>(Baseline(binary::Ne)),
            Le => erase_binary::<F>(Baseline(binary::Le)),
            Ge => erase_binary::<F>(Baseline(binary::Ge)),
        },
        Op::Select => erase_map::<bool, F, F, _>(choose::Where),
        Op::Composite(CompositeOp::Elementwise(op)) => match op {
            Square => erase_unary::<F>(unary::Square),
            Sign => erase_unary::<F>(unary::Sign),
            Rsqrt => erase_unary::<F>(unary::Rsqrt),
            Relu => erase_unary::<F>(unary::Relu),
            Sigmoid => erase_unary::<F>(unary::Sigmoid),
            Silu => erase_unary::<F>(unary::Silu),
            Gelu => erase_unary::<F>(unary::Gelu),
            Isinf => erase_unary::<F>(Baseline(unary::Isinf)),
            Isfinite => erase_unary::<F>(Baseline(unary::Isfinite)),
            Log1p => erase_unary::<F>(Baseline(unary::Log1p)),
            Clamp([low, high]) => {
                erase_unary::<F>(choose::Clamp([to_float(low)?, to_float(high)?]))
            }
            ZeroWhere => erase_map::<F, bool, (), _>(choose::ZeroWhere),
            SigmoidDerivative => erase_unary::<F>(cpu::SigmoidDerivative),
            TanhDerivative => erase_unary::<F>(cpu::TanhDerivative),
            SiluDerivative => erase_unary::<F>(cpu::SiluDerivative),
            GeluDerivative => erase_unary::<F>(cpu::GeluDerivative),
            GeluTanhDerivative => erase_unary::<F>(cpu::GeluTanhDerivative),
            HalfDifference => erase_binary::<F>(cpu::HalfDifference),
            ReluBackward => erase_binary::<F>(cpu::ReluBackward),
            ExtremumMask => erase_binary::<F>(cpu::ExtremumMask),
            GuardedProduct => erase_binary::<F>(cpu::GuardedProduct),
            Discard(_) => erase_binary::<F>(cpu::Discard),
            Affine(_) => erase_map::<F, F, F, _>(cpu::Affine::<F>(PhantomData)),
            MulDiv => erase_map::<F, F, F, _>(cpu::MulDiv),
            LogSoftmaxGradient => erase_map::<F, F, F, _>(cpu::LogSoftmaxGradient),
            _ => return None,
        },
        _ => return None,
    })
}

fn erase_unary<T: Element>(op: impl Map<T> + Send + 'static) -> ErasedKernel {
    erase_map::<T, (), (), _>(op)
}

fn erase_binary<T: Element>(op: impl Map<T, T> + Send + 'static) -> ErasedKernel {
    erase_map::<T, T, (), _>(op)
}

fn erase_uniform<T: Element>(kernel: impl Kernel<T>) -> ErasedKernel {
    erase_kernel::<T, T, _>(kernel)
}

fn find_float<F: Float<Native = F, Total = F> + Ieee>(
    op: &Op,
    input_count: usize,
    symbols: &[i64],
) -> Option<ErasedKernel> {
    Some(match *op {
        Op::Reduce { op, axes, .. } => match op {
            ReduceOp::Sum => erase_uniform::<F>(Reduce::new(cpu::Sum, axes)),
            ReduceOp::Max => erase_uniform::<F>(Reduce::new(cpu::Max, axes)),
            _ => return None,
        },
        Op::Cumulative {
            op: CumulativeOp::Sum,
            axis,
        } => erase_uniform::<F>(cpu::Cumulative::<false> { axis }),
        Op::Cumulative {
            op: CumulativeOp::Prod,
            axis,
        } => erase_uniform::<F>(cpu::Cumulative::<true> { axis }),
        Op::ArgSort {
            axis,
            descending,
            ref count,
        } => erase_uniform::<F>(cpu::Sort {
            axis,
            descending,
            is_partial: count.is_some(),
            pick: cpu::SortedIndices,
        }),
        Op::Concat { axis, is_new } => erase_uniform::<F>(cpu::Concat { axis, is_new }),
        Op::IndexSelect { axis } => erase_kernel::<F, i64, _>(cpu::IndexSelect { axis }),
        Op::Gather { axis } => erase_kernel::<F, i64, _>(cpu::Gather { axis }),
        Op::Scatter {
            axis,
            by_slices,
            accumulates: true,
        } => erase_update::<F, i64, _>(cpu::Scatter {
            axis,
            by_slices,
            merge: cpu::Accumulate,
        }),
        Op::Scatter {
            axis, by_slices, ..
        } => erase_update::<F, i64, _>(cpu::Scatter {
            axis,
            by_slices,
            merge: cpu::Replace,
        }),
        Op::UpdateSlice { axis } => erase_update::<F, i64, _>(cpu::UpdateSlice { axis }),
        Op::MatMul => erase_uniform::<F>(cpu::MatMul),
        Op::Einsum(equation) => erase_uniform::<F>(equation),
        Op::Conv { windows, groups } => erase_uniform::<F>(cpu::Convolve { windows, groups }),
        Op::Solve | Op::Composite(CompositeOp::Inverse) => erase_uniform::<F>(cpu::Solve),
        Op::Cofactor => erase_uniform::<F>(cpu::Cofactor),
        Op::Composite(ref op) => return find_composite::<F>(op, input_count, symbols),
        _ => return None,
    })
}

fn find_composite<F: Float<Native = F, Total = F> + Ieee>(
    op: &CompositeOp,
    input_count: usize,
    symbols: &[i64],
) -> Option<ErasedKernel> {
    Some(match *op {
        CompositeOp::Reduce {
            op: CompositeReduce::Mean,
            axes,
            ..
        } => erase_uniform::<F>(Reduce::new(cpu::Mean, axes)),
        CompositeOp::Statistic {
            statistic:
                Statistic::Variance {
                    is_root: true,
                    correction,
                    factor,
                },
            axes,
        } => erase_uniform::<F>(cpu::FromMoments {
            statistic: cpu::Variance::<true> {
                correction,
                factor: factor.get(),
            },
            axes,
        }),
        CompositeOp::Triangle {
            keeps_upper,
            offset,
        } => erase_uniform::<F>(cpu::Triangle {
            keeps_upper,
            offset,
        }),
        CompositeOp::AddToView(ref view) => {
            erase_update::<F, F, _>(cpu::AddToView(view.evaluate(symbols)?))
        }
        CompositeOp::Cross => erase_uniform::<F>(cpu::Cross),
        CompositeOp::Unfold {
            windows, padding, ..
        } => erase_uniform::<F>(cpu::UnfoldWindows {
            windows,
            padding: F::from_f64(padding.get()),
        }),
        CompositeOp::Fold { windows, .. } => erase_uniform::<F>(cpu::FoldWindows(windows)),

        CompositeOp::Softmax {
            is_log: false,
            axis_count: axes,
        } => erase_uniform::<F>(ByRows {
            op: cpu::Softmax::<false>,
            axes,
        }),
        CompositeOp::Softmax {
            axis_count: axes, ..
        } => erase_uniform::<F>(ByRows {
            op: cpu::Softmax::<true>,
            axes,
        }),
        CompositeOp::Standardize {
            is_centred,
            eps,
            axis_count: axes,
        } => match (is_centred, input_count > 1, eps.get()) {
            (true, true, eps) => erase_uniform::<F>(ByRows {
                op: cpu::Standardize::<true, true> { eps },
                axes,
            }),
            (true, false, eps) => erase_uniform::<F>(ByRows {
                op: cpu::Standardize::<true, false> { eps },
                axes,
            }),
            (false, true, eps) => erase_uniform::<F>(ByRows {
                op: cpu::Standardize::<false, true> { eps },
                axes,
            }),
            (false, false, eps) => erase_uniform::<F>(ByRows {
                op: cpu::Standardize::<false, false> { eps },
                axes,
            }),
        },
        CompositeOp::Attention { is_causal } => {
            erase_kernel::<F, i64, _>(cpu::Attention { is_causal })
        }
        CompositeOp::Rope => erase_uniform::<F>(cpu::Rope),

        CompositeOp::SoftmaxGradient { axis_count: axes } => erase_uniform::<F>(GradientByRows {
            op: cpu::SoftmaxGradient,
            axes,
        }),
        CompositeOp::StandardizeGradient {
            is_centred: true,
            eps,
            axis_count: axes,
        } => erase_uniform::<F>(GradientByRows {
            op: cpu::StandardizeGradient::<true> { eps: eps.get() },
            axes,
        }),
        CompositeOp::StandardizeGradient {
            eps,
            axis_count: axes,
            ..
        } => erase_uniform::<F>(GradientByRows {
            op: cpu::StandardizeGradient::<false> { eps: eps.get() },
            axes,
        }),
        CompositeOp::CumprodGradient => erase_uniform::<F>(GradientByRows {
            op: cpu::CumprodGradient,
            axes: 1,
        }),
        CompositeOp::AttentionGradient { is_causal } => {
            erase_kernel::<F, i64, _>(cpu::AttentionGradient(cpu::Attention { is_causal }))
        }
        _ => return None,
    })
}

/// The index arithmetic of gradients and decompositions.
fn find_index(op: &Op) -> Option<ErasedKernel> {
    Some(match *op {
        Op::Iota(_) => erase_uniform::<i64>(cpu::Iota),
        Op::Unary(Neg) => erase_unary::<i64>(Baseline(unary::Neg)),
        Op::Unary(Abs) => erase_unary::<i64>(Baseline(unary::Abs)),
        Op::Binary(Add) => erase_binary::<i64>(Baseline(binary::Add)),
        Op::Binary(Sub) => erase_binary::<i64>(Baseline(binary::Sub)),
        Op::Binary(Mul) => erase_binary::<i64>(Baseline(binary::Mul)),
        Op::Binary(Rem) => erase_binary::<i64>(Baseline(binary::Rem)),
        Op::Binary(Maximum) => erase_binary::<i64>(Baseline(binary::Maximum)),
        Op::Binary(Minimum) => erase_binary::<i64>(Baseline(binary::Minimum)),
        Op::Compare(Eq) => erase_binary::<i64>(Baseline(binary::Eq)),
        Op::Compare(Ne) => erase_binary::<i64>(Baseline(binary::Ne)),
        Op::Compare(Lt) => erase_binary::<i64>(Baseline(binary::Lt)),
        Op::Compare(Gt) => erase_binary::<i64>(Baseline(binary::Gt)),
        Op::Select => erase_map::<bool, i64, i64, _>(Baseline(choose::Where)),

        Op::IndexSelect { axis } => erase_uniform::<i64>(cpu::IndexSelect { axis }),
        Op::Gather { axis } => erase_uniform::<i64>(cpu::Gather { axis }),
        Op::Scatter {
            axis,
            by_slices,
            accumulates: false,
        } => erase_update::<i64, i64, _>(cpu::Scatter {
            axis,
            by_slices,
            merge: cpu::Replace,
        }),
        _ => return None,
    })
}

fn find_mask(op: &Op) -> Option<ErasedKernel> {
    Some(match op {
        Op::Unary(BitwiseNot) => erase_unary::<bool>(Baseline(unary::BitwiseNot)),
        Op::Binary(Bitand) => erase_binary::<bool>(Baseline(binary::Bitand)),
        Op::Binary(Bitor) => erase_binary::<bool>(Baseline(binary::Bitor)),
        Op::Binary(Bitxor) => erase_binary::<bool>(Baseline(binary::Bitxor)),
        _ => return None,
    })
}
