//! Reverse-mode differentiation. A gradient is more nodes, so it compiles, fuses and nests as any do.
//!
//! `backward` walks the nodes, and `rules` picks each one's vector-Jacobian product (VJP) from the file for its
//! family. A composite without a rule is differentiated through its decomposition.

mod backward;
mod elementwise;
mod linalg;
mod movement;
mod nn;
mod reduction;
mod rules;
mod selection;
mod step;
mod unused;

pub(crate) use backward::pull_back;
pub(crate) use unused::check_unused;
