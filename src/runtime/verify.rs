//! Checks what the executors rely on: types, bounds, write-before-read, and that live buffers do not overlap.

use super::plan::{Allocation, Plan, Step};
use crate::cpu::BufferRef;
use std::collections::BTreeMap;

/// Simulates the memory of a run, without the liveness analysis that assigned it.
struct Simulation<'a> {
    plan: &'a Plan,
    is_initialized: Vec<bool>,
    /// The end and the buffer of each written part of the arena, by its start.
    occupants: BTreeMap<usize, (usize, usize)>,
}

type Outcome = Result<(), &'static str>;

fn check(condition: bool, reason: &'static str) -> Outcome {
    condition.then_some(()).ok_or(reason)
}

/// # Panics
///
/// With the plan's text, if a check fails.
pub(super) fn verify_plan(plan: &Plan) {
    let is_provided = |allocation: &Allocation| {
        matches!(
            allocation,
            Allocation::Input { .. } | Allocation::Constant(_)
        )
    };
    let mut simulation = Simulation {
        plan,
        is_initialized: plan.allocations.iter().map(is_provided).collect(),
        occupants: BTreeMap::new(),
    };
    for (index, step) in plan.steps.iter().enumerate() {
        if let Err(reason) = simulation.run_step(step) {
            panic!("invalid plan: step {index} {reason}\n{plan}");
        }
    }
    for (index, result) in plan.results.iter().enumerate() {
        let outlives_run = check(
            !matches!(plan.allocations[result.buffer], Allocation::Arena { .. }),
            "is in the arena",
        );
        if let Err(reason) = outlives_run.and(simulation.read(result)) {
            panic!("invalid plan: result {index} {reason}\n{plan}");
        }
    }
}

impl Simulation<'_> {
    fn check_bounds(&self, operand: &BufferRef) -> Outcome {
        let buffer = &self.plan.buffers[operand.buffer];
        check(
            operand.element == buffer.element,
            "accesses a buffer as another element type",
        )?;
        check(
            operand.layout.min_buffer_len() <= buffer.layout.min_buffer_len(),
            "accesses elements outside a buffer",
        )
    }

    fn read(&self, operand: &BufferRef) -> Outcome {
        self.check_bounds(operand)?;
        check(
            self.is_initialized[operand.buffer],
            "reads a buffer that is not written, or that was overwritten",
        )
    }

    fn write(&mut self, output: &BufferRef) -> Outcome {
        self.check_bounds(output)?;
        check(
            output.layout.is_contiguous(),
            "writes a result that is not contiguous",
        )?;
        let bytes = self.plan.buffers[output.buffer].count_bytes();
        match self.plan.allocations[output.buffer] {
            Allocation::Input { is_overwritten, .. } => {
                check(is_overwritten, "writes a shared input")?
            }
            Allocation::Constant(_) => return Err("writes a constant"),
            Allocation::Result {
                bytes: capacity, ..
            } => check(bytes <= capacity, "writes past a result")?,
            Allocation::Arena { offset } => {
                let end = offset + bytes.max(1);
                check(end <= self.plan.arena_bytes, "writes past the arena")?;
                while let Some((&start, &(_, evicted))) = self
                    .occupants
                    .range(..end)
                    .next_back()
                    .filter(|(_, occupant)| occupant.0 > offset)
                {
                    self.occupants.remove(&start);
                    self.is_initialized[evicted] = false;
                }
                self.occupants.insert(offset, (end, output.buffer));
            }
        }
        self.is_initialized[output.buffer] = true;
        Ok(())
    }

    fn run_step(&mut self, step: &Step) -> Outcome {
        step.inputs.iter().try_for_each(|input| self.read(input))?;
        for (position, output) in step.iter_writes().enumerate() {
            let is_in_place = |index| index == position && step.op.is_update();
            let is_disjoint = step
                .inputs
                .iter()
                .enumerate()
                .all(|(index, input)| input.buffer != output.buffer || is_in_place(index));
            check(is_disjoint, "writes a buffer that it reads")?;
            self.write(output)?;
        }
        // No write may have evicted another buffer of the same step.
        step.inputs
            .iter()
            .chain(step.iter_writes())
            .try_for_each(|operand| self.read(operand))
    }
}
