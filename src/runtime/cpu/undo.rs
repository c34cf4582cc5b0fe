//! Restores the inputs that a run has updated in place, if the run fails.

use super::action::Action;
use crate::cpu::copy_untyped;
use crate::element::ElementType;
use crate::ir::elementwise::{Div, FloorDivide, Pow, Rem, Remainder};
use crate::ir::{CompositeOp, Op, PadMode};
use crate::layout::Layout;
use crate::runtime::plan::{self, Plan, Step};
use crate::storage::Scratch;

/// A kernel on smaller operands takes its scratch memory from the blocks that its thread retains.
const ALLOCATING_BYTES: usize = 16 << 10;

/// The maximum number of records that are searched for an earlier copy of a region, as an unrolled
/// training loop has.
const LOOKBACK: usize = 1024;

/// Sets `can_fail_later` on each update that precedes a fallible step.
pub(super) fn mark_fallible_suffixes(plan: &mut Plan) {
    let last_fallible_step = plan.steps.iter().rposition(can_fail).unwrap_or(0);
    for step in &mut plan.steps[..last_fallible_step] {
        if let plan::Action::Cpu(Action::Update { can_fail_later, .. }) = &mut step.action {
            *can_fail_later = true;
        }
    }
}

fn can_fail(step: &Step) -> bool {
    let has_custom_numbers = step
        .inputs
        .iter()
        .chain(&step.outputs)
        .any(|operand| operand.element.dtype.is_none());
    let may_allocate = step.get_call().is_some_and(|(call, operands)| {
        operands.iter().chain([&call.result]).any(|operand| {
            operand.layout.len().saturating_mul(operand.element.size) >= ALLOCATING_BYTES
        })
    });
    has_custom_numbers || may_allocate || can_op_fail(&step.op, step.outputs[0].element)
}

/// Whether an op with this result can reject its values, divide an integer by zero, or run a custom number's code.
fn can_op_fail(op: &Op, result: &ElementType) -> bool {
    match op {
        _ if result.dtype.is_none() => true,
        Op::Fusion(body) => body
            .nodes()
            .iter()
            .any(|node| can_op_fail(&node.op, body.get_type(node.output()).element)),
        Op::Binary(Div | Rem | Pow)
        | Op::Composite(CompositeOp::Elementwise(Remainder | FloorDivide)) => {
            !result.is_continuous()
        }
        Op::Composite(CompositeOp::Pad { mode, .. }) => !matches!(mode, PadMode::Constant(_)),
        Op::IndexSelect { .. }
        | Op::Gather { .. }
        | Op::Scatter { .. }
        | Op::UpdateSlice { .. }
        | Op::Solve
        | Op::Cholesky
        | Op::Composite(
            CompositeOp::OneHot { .. } | CompositeOp::Inverse | CompositeOp::Check(_),
        ) => true,
        _ => false,
    }
}

pub(super) struct Record {
    base: *mut u8,
    region: Layout,
    element: &'static ElementType,
    saved: Scratch<u8>,
}

/// Dropping it, on an error or a panic, restores whatever was not committed.
pub(super) struct UndoLog<'a>(pub &'a mut Vec<Record>);

impl UndoLog<'_> {
    /// Copies a region of an input that is about to be overwritten.
    ///
    /// # Safety
    ///
    /// From `base`, `region` must reach initialised elements of that type, each once, to which the run has
    /// exclusive access until the log is dropped.
    pub(super) unsafe fn save(
        &mut self,
        base: *mut u8,
        region: Layout,
        element: &'static ElementType,
    ) {
        if self
            .0
            .iter()
            .rev()
            .take(LOOKBACK)
            .any(|record| record.base == base && record.region == region)
        {
            return;
        }
        let mut saved = Scratch::<u8>::new(region.len() * element.size);
        let dense = Layout::dense(region.sizes());
        // SAFETY: the region is readable, and `saved` has the capacity for the region.
        unsafe {
            copy_untyped(
                (saved.as_mut_ptr().cast(), &dense),
                (base, &region),
                element,
            )
        };
        self.0.push(Record {
            base,
            region,
            element,
            saved,
        });
    }

    #[inline]
    pub(super) fn commit(self) {
        self.0.clear();
    }
}

impl Drop for UndoLog<'_> {
    #[inline]
    fn drop(&mut self) {
        while let Some(Record {
            base,
            region,
            element,
            mut saved,
        }) = self.0.pop()
        {
            let dense = Layout::dense(region.sizes());
            // SAFETY: `save` requires that the region is still writable, and it filled `saved`.
            unsafe {
                copy_untyped(
                    (base, &region),
                    (saved.as_mut_ptr().cast(), &dense),
                    element,
                )
            };
        }
    }
}
