//! Flags that enable the optimisation passes.

/// Which optimisation passes run when a plan is built. All are enabled by default, and none changes
/// a result by more than rounding. Dead code is always dropped, and views never copy.
///
/// ```
/// # use shapewise::{Passes, prelude::*};
/// let f = |x: &Tensor<shape![4], f32, Graph>| (x * 2.0).tanh();
/// assert_eq!(compile(f).plan(&Tensor::ones()).len(), 1);
/// let unfused = Passes { fusion: false, ..Passes::ALL };
/// assert_eq!(compile(f).with_passes(unfused).plan(&Tensor::ones()).len(), 2);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Passes {
    /// An op that repeats another on the same operands runs once.
    pub common_subexpressions: bool,
    /// Ops on constants run while planning, unless their result would be large.
    pub constants: bool,
    /// Elementwise ops are fused with each other, and with a preceding matmul or a following
    /// reduction.
    pub fusion: bool,
    /// Buffers that are no longer live are reused, and updates happen in place.
    pub reuse: bool,
    /// A weight that stays the same from run to run is cached in the packed layout that matmul
    /// reads.
    pub packing: bool,
}

impl Passes {
    /// The default.
    pub const ALL: Self = Self::all(true);
    /// One step for each op.
    pub const NONE: Self = Self::all(false);

    const fn all(is_enabled: bool) -> Self {
        Self {
            common_subexpressions: is_enabled,
            constants: is_enabled,
            fusion: is_enabled,
            reuse: is_enabled,
            packing: is_enabled,
        }
    }
}
