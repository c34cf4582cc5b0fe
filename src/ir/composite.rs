//! The composite ops. `transform/decompose` defines each in terms of other ops, and a transform or an executor
//! without a direct rule uses that definition.

use super::{CompositeElementwise, DimExpr, FloatBits, Literal, Pooling, ViewOp};
use crate::element::ElementType;
use crate::layout::{AxisSet, Window};

/// The comments list the operands. `axis_count` counts the last axes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum CompositeOp {
    Elementwise(CompositeElementwise),
    Reduce {
        op: CompositeReduce,
        axes: AxisSet,
        keepdim: bool,
    },
    /// `x, squares, mean`, where `squares` sums the squared deviations from `mean` over `axes`. A kernel reads `x`
    /// only where those have lost range or precision. `Statistic::MeanSquare` takes `x, subtrahend, squares`.
    Statistic {
        statistic: Statistic,
        axes: AxisSet,
    },

    Sort {
        axis: usize,
        descending: bool,
    },
    /// Reads `size * repeats + padding` positions of an axis, from the position `-before`.
    Pad {
        axis: usize,
        before: isize,
        repeats: usize,
        padding: usize,
        mode: PadMode,
    },
    Triangle {
        keeps_upper: bool,
        offset: isize,
    },
    OneHot {
        classes: DimExpr,
        element: &'static ElementType,
    },
    /// `x, addend`. The view has no element of `x` twice.
    AddToView(ViewOp),

    Cross,
    Inverse,
    /// `x, weight`, where the weight is a 16-bit matrix and `x` is `f32`.
    WideningMatMul,

    /// From `[batch, height, width, channels]` to `[batch, rows, columns, kernel height, kernel width, channels]`.
    Unfold {
        windows: [Window; 2],
        padding: FloatBits,
        positions: [DimExpr; 2],
    },
    /// The transpose of `Unfold`.
    Fold {
        windows: [Window; 2],
        image: [DimExpr; 2],
    },
    /// `x, weight, gradient`. It returns the gradients of the first two.
    ConvGradient {
        windows: [Window; 2],
        groups: usize,
    },
    /// `x, result, gradient`
    PoolGradient(Pooling),

    Softmax {
        is_log: bool,
        axis_count: usize,
    },
    /// `x`, or `x, weight, bias`: layer norm. Unless `is_centred` it is RMS norm, which ignores the bias.
    Standardize {
        is_centred: bool,
        eps: FloatBits,
        axis_count: usize,
    },
    /// `x, mean, scale, shift`: `(x - mean) / 2 * scale + shift`. In training, the gradient needs
    /// `x, weight, bias, mean, scale, shift, residual, inverse_std`.
    BatchNorm {
        axis: usize,
    },
    /// `queries, keys, values, biases..`, each `[batch, heads, positions, _]`, and optionally the `i64` position of
    /// the first query. The result is `[batch, positions, heads, depth]`.
    Attention {
        is_causal: bool,
    },
    /// `x, cosines, sines`: `[batch, positions, heads, depth]`, and twice `[positions, depth / 2]`.
    Rope,
    /// The operand, if it is valid.
    Check(Check),

    /// `gradient, result`
    SoftmaxGradient {
        axis_count: usize,
    },
    /// `gradient, x, weight`
    StandardizeGradient {
        is_centred: bool,
        eps: FloatBits,
        axis_count: usize,
    },
    /// `gradient, x`, both matrices, for the products along their rows.
    CumprodGradient,
    /// The gradient, with the axes of the queries, and then the operands of `Attention`. It returns the gradients
    /// of the queries, keys and values, with the axes of the result.
    AttentionGradient {
        is_causal: bool,
    },

    Optimizer(OptimizerOp),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CompositeReduce {
    Mean,
    /// The mean of a 16-bit float as an `f32`.
    WideMean,
    Norm,
    /// The norm as an `f64`.
    WideNorm,
    /// The logarithm of the sum.
    LogSum,
    Any,
    All,
    CountNonzero,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Statistic {
    /// `squares / ((count - correction) / factor)`, or its square root.
    Variance {
        is_root: bool,
        correction: usize,
        factor: FloatBits,
    },
    MeanSquare,
    BatchMean {
        eps: FloatBits,
    },
    /// The rounding error of `BatchMean`.
    BatchResidual {
        eps: FloatBits,
    },
    BatchInverseStd {
        eps: FloatBits,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PadMode {
    Constant(Literal),
    Replicate,
    Reflect,
    Circular,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Check {
    /// Each element is in `0..=1`.
    Probabilities,
    /// Each element is in `0..count`.
    Tokens { count: usize },
}

/// A step takes `parameter, state.., gradient, schedule`, and returns the parameter and its flat state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OptimizerOp {
    /// `schedule`: the learning rate, the step count, and Adam's two bias corrections.
    IncrementStep { betas: [FloatBits; 2] },
    Sgd {
        momentum: FloatBits,
        is_nesterov: bool,
        weight_decay: FloatBits,
    },
    Adam {
        betas: [FloatBits; 2],
        eps: FloatBits,
        weight_decay: FloatBits,
        is_decoupled: bool,
    },
}

impl CompositeOp {
    /// Whether it is the fused gradient of an op on rows.
    pub(crate) fn is_row_gradient(&self) -> bool {
        matches!(
            self,
            Self::SoftmaxGradient { .. }
                | Self::StandardizeGradient { .. }
                | Self::CumprodGradient
                | Self::Elementwise(CompositeElementwise::LogSoftmaxGradient)
        )
    }

    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Elementwise(op) => op.name(),
            Self::Reduce { op, .. } => match op {
                CompositeReduce::Mean | CompositeReduce::WideMean => "mean",
                CompositeReduce::Norm | CompositeReduce::WideNorm => "norm",
                CompositeReduce::LogSum => "log_sum",
                CompositeReduce::Any => "any",
                CompositeReduce::All => "all",
                CompositeReduce::CountNonzero => "count_nonzero",
            },
            Self::Statistic { statistic, .. } => match statistic {
                Statistic::Variance { is_root: true, .. } => "std",
                Statistic::Variance { .. } => "var",
                Statistic::MeanSquare => "mean_square",
                _ => "batch_statistic",
            },
            Self::Sort { .. } => "sort",
            Self::Pad { .. } => "pad",
            Self::Triangle {
                keeps_upper: true, ..
            } => "triu",
            Self::Triangle { .. } => "tril",
            Self::OneHot { .. } => "one_hot",
            Self::AddToView(_) => "add_to_view",
            Self::Cross => "cross",
            Self::Inverse => "inverse",
            Self::WideningMatMul => "widening_matmul",
            Self::Unfold { .. } => "unfold",
            Self::Fold { .. } => "fold",
            Self::ConvGradient { .. } => "conv_gradient",
            Self::PoolGradient(_) => "pool_gradient",
            Self::Softmax { is_log: true, .. } => "log_softmax",
            Self::Softmax { .. } => "softmax",
            Self::Standardize {
                is_centred: true, ..
            } => "layer_norm",
            Self::Standardize { .. } => "rms_norm",
            Self::BatchNorm { .. } => "batch_norm",
            Self::Attention { .. } => "attention",
            Self::Rope => "rotary",
            Self::Check(Check::Probabilities) => "binary_cross_entropy",
            Self::Check(Check::Tokens { .. }) => "embedding",
            Self::SoftmaxGradient { .. } => "softmax_gradient",
            Self::StandardizeGradient { .. } => "norm_gradient",
            Self::CumprodGradient => "cumprod_gradient",
            Self::AttentionGradient { .. } => "attention_gradient",
            Self::Optimizer(OptimizerOp::IncrementStep { .. }) => "increment_step",
            Self::Optimizer(OptimizerOp::Sgd { .. }) => "sgd",
            Self::Optimizer(OptimizerOp::Adam {
                is_decoupled: true, ..
            }) => "adamw",
            Self::Optimizer(OptimizerOp::Adam { .. }) => "adam",
        }
    }
}
