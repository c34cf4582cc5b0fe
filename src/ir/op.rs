//! The primitive ops. Every transform and every executor handles each of them.

use super::*;
use crate::element::DType;
use crate::layout::{AxisSet, Einsum, Window};
use std::sync::Arc;

/// The comments list the operands. Indices are `i64`, and a negative one counts from the end.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The function's input with this index.
    Input(usize),
    Constant(Literal),
    /// The `i64` vector `0, 1, ..` of this length.
    Iota(DimExpr),
    /// A size as a scalar.
    Size(DimExpr, DType),
    /// The value of its first operand.
    Identity(GradientRoute),

    View(ViewOp),
    /// The operand in row-major order. It copies only if the operand is not stored so.
    Copy,

    Unary(UnaryOp),
    Binary(BinaryOp),
    Compare(CompareOp),
    /// `mask, if_true, if_false`
    Select,
    Cast(DType),

    Reduce {
        op: ReduceOp,
        axes: AxisSet,
        keepdim: bool,
    },
    Cumulative {
        op: CumulativeOp,
        axis: usize,
    },
    /// The first `count` indices of a stable sort, or all of them. NaN is the largest value.
    ArgSort {
        axis: usize,
        descending: bool,
        count: Option<DimExpr>,
    },

    /// If `is_new`, the operands lack the axis, and are stacked.
    Concat {
        axis: usize,
        is_new: bool,
    },
    /// `x, indices`. The axes of `indices` replace `axis`.
    IndexSelect {
        axis: usize,
    },
    /// `x, indices`, which have the same sizes on the other axes.
    Gather {
        axis: usize,
    },
    /// `x, source, indices`. There is an index for each element of `source`, or if `by_slices` for each of its
    /// slices along `axis`. Unless it `accumulates`, the last of repeated indices is written.
    Scatter {
        axis: usize,
        by_slices: bool,
        accumulates: bool,
    },
    /// `x, source, start`
    UpdateSlice {
        axis: usize,
    },

    /// With NumPy's rules for vectors and batches.
    MatMul,
    Einsum(Einsum),
    /// `x, weight`, with the channels first. For one spatial axis, the first window is `Window::POINT`.
    Conv {
        windows: [Window; 2],
        groups: usize,
    },
    Pool(Pooling),

    /// `matrices, right_sides`
    Solve,
    Det,
    /// `matrices, factors, directions..`: the derivatives of `Det`.
    Cofactor,
    Cholesky,

    /// The operand is a `u64` seed, broadcast to the sizes of the result.
    Random {
        distribution: Distribution,
        dtype: DType,
    },

    Composite(CompositeOp),
    /// A subgraph that runs in one pass over memory. Its inputs and outputs are those of the node.
    Fusion(Arc<Function>),
}

/// Where the gradient of an [`Op::Identity`] goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GradientRoute {
    /// To the first operand. Any other operand only counts as used.
    First,
    /// To the second operand, an equal value by a formula that is easier to differentiate.
    Second,
    Stop,
    /// To the operands after the first, through the user's rule with this index.
    Custom(usize),
}

/// A sum or a product of integers or `bool` is 64 bits wide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ReduceOp {
    Sum,
    Prod,
    Max,
    Min,
    /// The first row-major position over the reduced axes.
    ArgMax,
    ArgMin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CumulativeOp {
    Sum,
    Prod,
}

/// A reduction over windows of the last `axis_count` axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pooling {
    pub op: PoolOp,
    pub windows: [Window; 2],
    pub axis_count: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PoolOp {
    Max,
    Mean { counts_padding: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Distribution {
    Uniform,
    Normal,
}

impl Op {
    /// What plans and error messages call it.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Input(_) => "input",
            Self::Constant(_) => "constant",
            Self::Iota(_) => "arange",
            Self::Size(..) => "size",
            Self::Identity(_) => "identity",
            Self::View(_) => "view",
            Self::Copy => "copy",
            Self::Unary(op) => op.name(),
            Self::Binary(op) => op.name(),
            Self::Compare(op) => op.name(),
            Self::Select => "where",
            Self::Cast(_) => "cast",
            Self::Reduce { op, .. } => match op {
                ReduceOp::Sum => "sum",
                ReduceOp::Prod => "prod",
                ReduceOp::Max => "max",
                ReduceOp::Min => "min",
                ReduceOp::ArgMax => "argmax",
                ReduceOp::ArgMin => "argmin",
            },
            Self::Cumulative {
                op: CumulativeOp::Sum,
                ..
            } => "cumsum",
            Self::Cumulative {
                op: CumulativeOp::Prod,
                ..
            } => "cumprod",
            Self::ArgSort { count: None, .. } => "argsort",
            Self::ArgSort { .. } => "topk",
            Self::Concat { .. } => "concat",
            Self::IndexSelect { .. } => "index_select",
            Self::Gather { .. } => "gather",
            Self::Scatter {
                accumulates: false, ..
            } => "scatter",
            Self::Scatter { .. } => "scatter_add",
            Self::UpdateSlice { .. } => "update_slice",
            Self::MatMul => "matmul",
            Self::Einsum(_) => "einsum",
            Self::Conv { .. } => "conv",
            Self::Pool(Pooling {
                op: PoolOp::Max, ..
            }) => "max_pool",
            Self::Pool(_) => "avg_pool",
            Self::Solve => "solve",
            Self::Det => "det",
            Self::Cofactor => "cofactor",
            Self::Cholesky => "cholesky",
            Self::Random { .. } => "random",
            Self::Composite(op) => op.name(),
            Self::Fusion(_) => "fusion",
        }
    }

    pub(crate) fn is_elementwise(&self) -> bool {
        matches!(
            self,
            Self::Unary(_)
                | Self::Binary(_)
                | Self::Compare(_)
                | Self::Select
                | Self::Cast(_)
                | Self::Composite(CompositeOp::Elementwise(_))
        )
    }

    /// Whether each result is the operand with the same index, changed. Such an op may run in place.
    pub(crate) fn is_update(&self) -> bool {
        matches!(
            self,
            Self::Scatter { .. }
                | Self::UpdateSlice { .. }
                | Self::Composite(CompositeOp::AddToView(_) | CompositeOp::Optimizer(_))
        )
    }

    /// The axes that a reduction removes from its only operand.
    pub(crate) fn get_reduced_axes(&self) -> Option<AxisSet> {
        match *self {
            Self::Reduce { axes, .. } | Self::Composite(CompositeOp::Reduce { axes, .. }) => {
                Some(axes)
            }
            _ => None,
        }
    }

    /// The last axes of a first operand of this rank, if the op normalises over them.
    pub(crate) fn get_normalized_axes(&self, rank: usize) -> Option<AxisSet> {
        match *self {
            Self::Composite(
                CompositeOp::Softmax { axis_count, .. }
                | CompositeOp::Standardize { axis_count, .. },
            ) => Some(AxisSet::range(rank - axis_count..rank)),
            _ => None,
        }
    }

    /// Fills in the attributes that a kernel takes from its operands and its result. The ranks are those of the first
    /// operand and of the result.
    pub(crate) fn complete(
        &mut self,
        input_count: usize,
        [first_rank, result_rank]: [usize; 2],
        get_result_dim: &mut dyn FnMut(usize) -> DimExpr,
    ) {
        match self {
            Self::Reduce { keepdim, .. } | Self::Composite(CompositeOp::Reduce { keepdim, .. }) => {
                *keepdim = result_rank == first_rank
            }
            Self::ArgSort {
                axis,
                count: Some(count),
                ..
            } => *count = get_result_dim(*axis),
            Self::Composite(CompositeOp::OneHot { classes, .. }) => {
                *classes = get_result_dim(result_rank - 1)
            }
            Self::Solve if input_count == 1 => *self = CompositeOp::Inverse.into(),
            _ => {}
        }
    }

    /// The same op, with a constant for each symbolic attribute.
    pub(crate) fn specialize(&self, symbols: &[i64]) -> Self {
        let mut op = self.clone();
        let dims = match &mut op {
            Self::Iota(dim)
            | Self::Size(dim, _)
            | Self::ArgSort {
                count: Some(dim), ..
            }
            | Self::Composite(CompositeOp::OneHot { classes: dim, .. }) => vec![dim],
            Self::View(view) | Self::Composite(CompositeOp::AddToView(view)) => {
                view.collect_dims_mut()
            }
            Self::Composite(
                CompositeOp::Unfold {
                    positions: dims, ..
                }
                | CompositeOp::Fold { image: dims, .. },
            ) => dims.iter_mut().collect(),
            _ => vec![],
        };
        for dim in dims {
            *dim = DimExpr::Constant(dim.evaluate(symbols).unwrap_or(i64::MAX));
        }
        op
    }
}

macro_rules! conversions {
    ($($kind:ident => $wrap:expr;)*) => {$(
        impl From<$kind> for Op {
            fn from(op: $kind) -> Self {
                $wrap(op)
            }
        }
    )*};
}

conversions! {
    UnaryOp => Op::Unary;
    BinaryOp => Op::Binary;
    CompareOp => Op::Compare;
    ViewOp => Op::View;
    CompositeOp => Op::Composite;
    CompositeElementwise => |op| Op::Composite(CompositeOp::Elementwise(op));
}
