//! Dims, shapes and axes as types, and the rules between them. Each rule has one file.
//!
//! Every rule is a trait, so a mistake shows in `cargo check`. Four conventions limit it to one error:
//!
//! - A result is bound to a parameter (`Out = O`), never named as a projection. Where an op has no
//!   free parameter, it projects from the witness; see `AxisParts`.
//! - Equality is a separate trait with a message; see `equal.rs`.
//! - A check that follows another takes that one's output as `Self`, so it reports no error when the
//!   first fails.
//! - `#[opaque]` is on each impl whose where clauses name private traits.

mod algebra;
mod arithmetic;
mod axis;
mod broadcast;
mod computed;
mod concat;
mod condition;
mod convert;
mod dim;
mod division;
mod equal;
mod factor;
pub(crate) mod factor_sizes;
mod locate;
mod matmul;
mod matrix;
mod named;
pub mod op;
mod permute;
mod range;
mod reduce;
mod reshape;
mod resize;
mod seal;
mod spelling;
mod splice;
mod tuple;
mod window;

pub use axis::{Axes, Axes2, Axes3, Axes4, Axes5, Axes6, Axis};
pub use computed::{DimProduct, DimSum};
pub use dim::{Billions, Dim, Dyn, Millions, One, Size, StaticDim, Thousands};
pub(crate) use dim::{HasClass, class};
pub(crate) use named::{DimInfo, NamedSizes};
pub use tuple::{IntoShape, Shape, StaticShape};

/// The shape rules, for the bounds of generic code and for checked ops of your own.
pub mod rules {
    pub use super::arithmetic::{BelowLimit, TrillionOrMore};
    pub use super::axis::{AxisOf, AxisParts, HasAxis, NewAxisOf};
    pub use super::broadcast::{
        Absorb, AddAxes, Broadcast, BroadcastDim, BroadcastShapeTo, BroadcastStridesTo,
        BroadcastsInto, BroadcastsWith,
    };
    pub use super::concat::{AddDim, AlignedWith, ConcatOnto, Several};
    pub use super::convert::{
        ArrayLen, ElementCount, FlatLen, SameLength, SameSize, SameSizes, StacksInto,
    };
    pub use super::equal::SameDim;
    pub use super::factor::{
        Factors, Followed, HasFactors, MergeAxes, MultipleOf, MultipliesTo, ProductOf,
    };
    pub use super::locate::WithLast;
    pub use super::matmul::{MatMul, SameBatch, SameInner};
    pub use super::matrix::{
        BatchShape, Decomposable, Fittable, Matrices, MatrixShape, Solvable, Square, SquareShape,
        Triples, WithMatrix, WithVector,
    };
    pub use super::permute::{Permute, Swap};
    pub use super::range::{ConcreteDim, HasIndex, HasRange};
    pub use super::reduce::{AxesOf, Kept, ReduceShape, ReduceShapeTo, Reduced};
    pub use super::reshape::{Flatten, ReshapeTo, SameCount, SameRuntimeDims};
    pub use super::resize::{AtLeast, Contains, Divisible, Padded, Repeated, Squeezable, Stepped};
    pub use super::splice::{CutBack, CutFront, EndsWith, Join, Splice, SuffixOf, WithinRank};
    pub use super::window::{Convolvable, Convolve, Grouped, Pool, Poolable, SameChannels, Window};
    #[doc(hidden)]
    pub use super::{
        matmul::{NotScalars, ReportMultipliable, ReportSameInner, RightOperand},
        reshape::ReportCountable,
    };
}
pub use window::{Slide, Sliding};

/// The items that the expansions of the exported macros refer to.
pub mod expansion {
    pub use super::algebra::Named;
    pub use super::arithmetic::{Measure, PlainNumber, Unknown};
    pub use super::dim::{HasClass, Nested, NotOne, class};
    pub use super::equal::Same;
    pub use super::factor_sizes::FactorTable;
    pub use super::range::{FromEnd, FromStart, StaticPosition};
    pub use super::spelling::{Spell, Spelling, spelling_of};
}
