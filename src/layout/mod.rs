//! Sizes, strides and offsets, and the plans of loops over them. Values only: no shape types.

mod derived;
mod equation;
mod plan;
mod position;
mod size_rule;
mod sizes;
mod strides;
mod view;
mod window;

pub(crate) use equation::INDICES;
pub use equation::{Einsum, Term};
pub(crate) use plan::{Offsets, Plan, Step};
pub(crate) use position::Position;
pub(crate) use size_rule::SizeRule;
pub(crate) use sizes::AxisSet;
pub use sizes::{MAX_RANK, Sizes};
pub use strides::Layout;
pub(crate) use view::View;
pub(crate) use window::Window;
