//! The elementwise ops. Their operands broadcast, along the axes whose size is the constant 1.

use super::{FloatBits, Literal};
use crate::element::DType;

/// Declares enums whose variants are named in snake case by `name`, and exports the variants.
macro_rules! named_ops {
    ($($(#[$meta:meta])* $kind:ident { $($(#[$doc:meta])* $variant:ident $(($attribute:ty))?),* $(,)? })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub enum $kind {$($(#[$doc])* $variant $(($attribute))?,)*}

        pub(crate) use $kind::*;

        impl $kind {
            pub(crate) fn name(&self) -> &'static str {
                match self {$(Self::$variant { .. } => paste::paste!(stringify!([<$variant:snake>])),)*}
            }
        }
    )*};
}

named_ops! {
    #[derive(Copy)]
    UnaryOp {
        Neg, Abs, BitwiseNot, Signbit, Floor,
        /// Ties go to the even integer.
        Round,
        Exp, Log, Sqrt, Erf,
        Sin, Cos, Tan, Asin, Acos, Atan,
        Sinh, Cosh, Tanh, Asinh, Acosh, Atanh,
        Real, Imag, Conj,
    }

    #[derive(Copy)]
    BinaryOp {
        Add, Sub, Mul,
        /// An integer quotient is truncated.
        Div,
        /// The result has the sign of the dividend.
        Rem,
        Pow,
        /// It propagates NaN, as `Minimum` does.
        Maximum,
        Minimum, Bitand, Bitor, Bitxor, Shl, Shr,
    }

    #[derive(Copy)]
    CompareOp { Eq, Ne, Lt, Le, Gt, Ge }

    /// `transform/decompose/elementwise.rs` defines each.
    CompositeElementwise {
        Square, Sign, Isnan, Isinf, Isfinite, Ceil, Trunc, Angle,
        Rsqrt, Reciprocal, Expm1, Log1p, Log2, Log10,
        Relu, LeakyRelu(Literal), Sigmoid, Silu, Softplus, Gelu, GeluTanh,
        Clamp([Literal; 2]), MaskedFill(Literal), ZeroWhere,
        Remainder, FloorDivide, Atan2, Hypot, Copysign, Logaddexp,

        // Parts of reductions, norms and losses.
        SquaredDifference, ExpShifted, AddMaximum, HalfDifference, Affine(DType), NormScale(FloatBits),
        LogLoss, LogisticLoss, ScaleTwice,

        // Parts of gradients.
        SigmoidDerivative, TanhDerivative, SiluDerivative, GeluDerivative, GeluTanhDerivative,
        MulDiv, ReluBackward, ExtremumMask, GuardedProduct, LogSoftmaxGradient, Discard(Selection),
    }
}

/// What is known of a gradient that may have unselected elements. See `transform/vjp/selection.rs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Selection {
    /// Whether it has a support apart from itself.
    pub has_support: bool,
    /// Whether it passed `where_` or `masked_fill`. Only then do products pay extra passes, as
    /// most networks have a `relu` or a `gather`.
    pub is_explicit: bool,
}
