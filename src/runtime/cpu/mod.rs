//! The CPU executor.
//!
//! `lower` picks the passes, `steps` and `fusion` find the kernels of each node in the table of `kernels`, and
//! `execute` runs them.

mod action;
mod arena;
mod execute;
mod fusion;
mod kernels;
mod lower;
mod slabs;
mod steps;
mod undo;
mod widen;

pub(super) use action::Action;
pub(super) use execute::Executor;
pub(crate) use kernels::KernelTable;
pub(super) use lower::lower;

use super::Plan;

/// Fills in what depends on all the steps.
pub(super) fn finish_plan(plan: &mut Plan) {
    undo::mark_fallible_suffixes(plan);

    let calls = plan
        .steps
        .iter()
        .filter_map(|step| step.get_call())
        .filter(|(call, _)| call.caches_weight);
    let mut weights = Vec::from_iter(calls.map(|(_, operands)| {
        (
            operands[1].buffer,
            operands[1].layout.offset(),
            operands[1]
                .layout
                .len()
                .saturating_mul(operands[1].element.size),
        )
    }));
    weights.sort_unstable();
    weights.dedup_by_key(|&mut (buffer, offset, _)| (buffer, offset));
    plan.packable_bytes = weights
        .iter()
        .fold(0, |total, weight| weight.2.saturating_add(total));
}
