//! Turns a function into plans, and runs them.
//!
//! `executable` optimises a function once, for all sizes. `specialize` makes a [`Plan`] of that for one set of sizes
//! and strides, `buffer_assignment` lays out its memory, `verify` checks it, and a `Workspace` runs it. `cpu` and
//! `cuda` each supply the order of the passes, the code of a step, and an executor.

mod buffer_assignment;
mod cpu;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
mod executable;
mod passes;
mod plan;
mod print;
mod specialize;
mod verify;
mod workspace;

pub(crate) use cpu::KernelTable;
pub(crate) use executable::{Executable, Options};
pub use passes::Passes;
pub use plan::Plan;
pub use print::Profile;
pub(crate) use workspace::{Completion, Inputs, RunError, Workspace};
