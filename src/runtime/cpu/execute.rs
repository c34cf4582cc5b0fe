//! Runs the steps of a plan.
//!
//! A plan is *sound* for a table that holds the address of each of its buffers: an operand lies inside its buffer,
//! has the element type that its kernel takes, and was written by an earlier step; and what a step writes overlaps no
//! other live buffer, but for a product that its epilogue knows it overwrites. `verify.rs` checks this.
//!
//! # Safety
//!
//! Each private `unsafe fn` here requires such a table, and parts of the step that is next to run.

use super::action::{Action, Call};
use super::arena::ArenaCache;
use super::slabs::Slabs;
use super::undo::{Record, UndoLog};
use crate::cpu::{
    AnyUpdate, Bases, BufferRef, Epilogue, FusedLoop, FusionContext, KernelError, MAX_TARGETS,
    Stage, UntypedStrided, copy_untyped, map_untyped,
};
use crate::layout::{Layout, Sizes};
use crate::parallel::partition::split;
use crate::runtime::plan::{Allocation, Plan, Step};
use crate::runtime::workspace::{Inputs, Results, RunError};
use crate::storage::cache::lock;
use crate::storage::{Cache, Memory, Scratch};
use std::ops::Range;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// What one run at a time uses, and retains for the next.
#[derive(Default)]
pub(in crate::runtime) struct Executor {
    arena: ArenaCache,
    /// It is empty between runs.
    undo_records: Vec<Record>,
    bases: Vec<*mut u8>,
}

impl Executor {
    /// # Safety
    ///
    /// As for `Workspace::run`, with a plan for the CPU.
    #[inline]
    pub(in crate::runtime) unsafe fn run(
        &mut self,
        plan: &Plan,
        inputs: &mut impl Inputs,
        results: &mut Results,
        times: Option<&mut Vec<Duration>>,
    ) -> Result<(), RunError> {
        let mut arena = self.arena.acquire(plan.arena_bytes);
        let arena_base = arena.as_mut_ptr().cast::<u8>();
        self.bases.clear();
        self.bases.extend(plan.allocations.iter().map(|allocation| {
            match *allocation {
                Allocation::Input {
                    index,
                    offset,
                    is_overwritten,
                } => inputs
                    .get_address(index, is_overwritten)
                    .wrapping_sub(offset),
                Allocation::Constant(index) => plan.constants[index].base(),
                Allocation::Arena { offset } => arena_base.wrapping_add(offset),
                Allocation::Result { bytes, .. } => {
                    results.push_mut(Memory::allocate::<u8>(bytes)).1.as_ptr()
                }
            }
        }));
        let run = Run {
            plan,
            inputs,
            bases: Bases(&self.bases),
        };
        // SAFETY: the table holds the plan's buffers, and the caller vouches for the inputs.
        let outcome = unsafe { run.run_steps(UndoLog(&mut self.undo_records), times) };
        self.arena.release(arena);
        outcome
    }
}

struct Run<'a> {
    plan: &'a Plan,
    inputs: &'a dyn Inputs,
    bases: Bases<'a>,
}

/// Calls `body` with the operands, of which the first may be replaced.
#[inline(always)]
unsafe fn with_operands<R>(
    operands: &[BufferRef],
    bases: Bases,
    first: Option<UntypedStrided>,
    body: impl FnOnce(&[UntypedStrided]) -> R,
) -> R {
    let mut inline = [UntypedStrided::UNUSED; 4];
    let mut spilled = None;
    let slots = match inline.get_mut(..operands.len()) {
        Some(slots) => slots,
        None => spilled
            .insert(Scratch::new(operands.len()))
            .fill_all(UntypedStrided::UNUSED),
    };
    for (index, (slot, operand)) in slots.iter_mut().zip(operands).enumerate() {
        // SAFETY: in a sound plan, the operands of this step are written and in bounds.
        *slot = first.filter(|_| index == 0).unwrap_or_else(|| unsafe {
            UntypedStrided::from_raw(bases.get(operand).cast(), &operand.layout)
        });
    }
    body(slots)
}

impl Run<'_> {
    unsafe fn run_steps(
        &self,
        mut undo_log: UndoLog,
        mut times: Option<&mut Vec<Duration>>,
    ) -> Result<(), RunError> {
        for step in &self.plan.steps {
            let start = times.is_some().then(Instant::now);
            // SAFETY: the steps run in order.
            if let Err(error) = unsafe { self.run_step(step, &mut undo_log) } {
                return Err(RunError::from_kernel(
                    step.op.name(),
                    step.origin,
                    step.inputs[0].layout.sizes(),
                    error,
                ));
            }
            times
                .iter_mut()
                .zip(start)
                .for_each(|(times, start)| times.push(start.elapsed()));
        }
        undo_log.commit();
        Ok(())
    }

    #[inline(always)]
    unsafe fn run_step(&self, step: &Step, undo_log: &mut UndoLog) -> Result<(), KernelError> {
        let bases = self.bases;
        // SAFETY: in a sound plan, the operands of this step are written and typed, and its results are its own.
        unsafe {
            match step.get_cpu_action().expect("the plan is for the CPU") {
                Action::Copy => self.copy(&step.outputs[0], &step.inputs[0]),
                Action::Map(map) => map_untyped(
                    &**map,
                    step.outputs
                        .iter()
                        .chain(&step.inputs)
                        .map(|operand| (bases.get(operand), &operand.layout, operand.element)),
                ),
                Action::Loop(fused_loop) => fused_loop.run(bases, std::ptr::null_mut()),
                Action::Kernel(call) => self.call(call, &step.inputs, None)?,
                Action::Epilogue {
                    call,
                    operands,
                    fused_loop,
                    is_tiled: false,
                } => {
                    self.call(call, operands, None)?;
                    fused_loop.run(bases, bases.get(&call.result));
                }
                Action::Epilogue {
                    call,
                    operands,
                    fused_loop,
                    ..
                } => {
                    let epilogue = |product, rows: Range<usize>, columns: Range<usize>| match rows
                        .len()
                        * columns.len()
                        == call.result.layout.len()
                    {
                        true => fused_loop.run(bases, product),
                        false => fused_loop.run_rectangle(bases, product, rows, columns),
                    };
                    self.call(call, operands, Some(Epilogue::new(&epilogue)))?;
                }
                Action::Slabs {
                    fused_loop,
                    call,
                    operands,
                    slabs,
                } => self.run_slabs(fused_loop, call, operands, slabs),
                &Action::Update {
                    ref update,
                    value_count,
                    can_fail_later,
                } => self.update(step, &**update, value_count, can_fail_later, undo_log)?,
            }
        }
        Ok(())
    }

    unsafe fn copy(&self, target: &BufferRef, source: &BufferRef) {
        // SAFETY: in a sound plan, the source is written, and the target is this step's own.
        unsafe {
            copy_untyped(
                (self.bases.get(target), &target.layout),
                (self.bases.get(source), &source.layout),
                source.element,
            )
        }
    }

    #[inline(always)]
    unsafe fn call(
        &self,
        call: &Call,
        operands: &[BufferRef],
        epilogue: Option<Epilogue>,
    ) -> Result<(), KernelError> {
        // Packing a part of a model that exceeds the limit would cost all of that memory, and gain little.
        let is_cached =
            call.caches_weight && self.plan.packable_bytes <= Cache::PackedWeights.limit();
        let packed_cache = match is_cached.then(|| self.plan.allocations[operands[1].buffer]) {
            Some(Allocation::Input { index, .. }) => self.inputs.get_packed_cache(index),
            Some(Allocation::Constant(index)) => Some(self.plan.constants[index].packed_cache()),
            _ => None,
        };
        let context = FusionContext {
            epilogue,
            packed_cache,
            ..FusionContext::default()
        };
        // SAFETY: in a sound plan, the operands are written and typed, and the result is this step's own.
        unsafe {
            with_operands(operands, self.bases, None, |operands| {
                let (values, auxiliary_inputs) = operands.split_at(call.value_count);
                call.kernel.run(
                    self.bases.get(&call.result),
                    call.result.layout.sizes(),
                    values,
                    auxiliary_inputs,
                    &context,
                )
            })
        }
    }

    #[inline(always)]
    unsafe fn update(
        &self,
        step: &Step,
        update: &dyn AnyUpdate,
        value_count: usize,
        can_fail_later: bool,
        undo_log: &mut UndoLog,
    ) -> Result<(), KernelError> {
        let (sources, operands) = step.inputs.split_at(step.outputs.len());
        let sizes = step.outputs[0].layout.sizes();
        let mut addresses = [std::ptr::null_mut(); MAX_TARGETS];
        // SAFETY: in a sound plan, the operands are written and typed, and the targets are this step's own.
        unsafe {
            with_operands(operands, self.bases, None, |operands| {
                let (values, auxiliary_inputs) = operands.split_at(value_count);
                for ((target, source), address) in
                    step.outputs.iter().zip(sources).zip(&mut addresses)
                {
                    *address = self.bases.get(target);
                    // An update that returns an error has written nothing, but a custom number's code can panic midway.
                    let needs_undo = can_fail_later || target.element.dtype.is_none();
                    if target.buffer != source.buffer {
                        self.copy(target, source);
                    } else if needs_undo
                        && matches!(
                            self.plan.allocations[target.buffer],
                            Allocation::Input { .. }
                        )
                    {
                        undo_log.save(
                            *address,
                            update.locate_region(sizes, values, auxiliary_inputs)?,
                            target.element,
                        );
                    }
                }
                update.apply(&addresses[..sources.len()], sizes, values, auxiliary_inputs)
            })
        }
    }

    #[inline(never)]
    unsafe fn run_slabs(
        &self,
        fused_loop: &FusedLoop,
        call: &Call,
        operands: &[BufferRef],
        slabs: &Slabs,
    ) {
        let bases = self.bases;
        let operand = &operands[0];
        let count = slabs.count();
        let row_bytes = slabs.row_len * operand.element.size;
        let result_bytes = slabs.result_len * call.result.element.size;
        let reduce = |target: *mut u8, len: usize, source: *mut u8, sizes: &Sizes, stage: Stage| {
            let layout = Layout::dense(sizes);
            // SAFETY: `source` was just written, and `target` has the capacity for the result of so much.
            let outcome = unsafe {
                with_operands(
                    operands,
                    bases,
                    Some(UntypedStrided::from_raw(source.cast(), &layout)),
                    |values| {
                        call.kernel.run(
                            target,
                            &Sizes::new(&[len]),
                            values,
                            &[],
                            &FusionContext {
                                stage,
                                ..FusionContext::default()
                            },
                        )
                    },
                )
            };
            outcome.expect("a reduction returns no errors");
        };
        let is_nested = slabs.is_partial && count > 1;
        let overflows = Mutex::new(vec![]);
        let mut partials = is_nested.then(|| Scratch::<u8>::new(count * result_bytes));
        let target = [partials
            .as_mut()
            .map_or(bases.get(&call.result), |partials| {
                partials.as_mut_ptr().cast()
            })];
        let target = Bases(&target);
        split(
            count,
            fused_loop.work().saturating_add(slabs.rows * slabs.row_len),
            &|indices| {
                let mut scratch = (operand.buffer == BufferRef::CALLER_PROVIDED)
                    .then(|| Scratch::<u8>::new(slabs.height * row_bytes));
                for index in indices {
                    let rows = index * slabs.height..slabs.rows.min((index + 1) * slabs.height);
                    let source = scratch.as_mut().map_or_else(
                        || bases.get(operand).wrapping_add(rows.start * row_bytes),
                        |scratch| scratch.as_mut_ptr().cast::<u8>(),
                    );
                    let provided = source.wrapping_sub(rows.start * row_bytes);
                    // SAFETY: the plan is sound. The loop writes just this slab, for which `source` has the capacity.
                    unsafe {
                        match count {
                            1 => fused_loop.run(bases, provided),
                            _ => fused_loop.run_range(
                                bases,
                                provided,
                                rows.start * slabs.row_len..rows.end * slabs.row_len,
                            ),
                        }
                    }
                    let results = if slabs.is_partial {
                        index..index + 1
                    } else {
                        rows.clone()
                    };
                    let report = |overflow| lock(&overflows).push((index, overflow));
                    let stage = if is_nested {
                        Stage::Partial(&report)
                    } else {
                        Stage::Whole
                    };
                    reduce(
                        { target }.0[0].wrapping_add(results.start * result_bytes),
                        results.len() * slabs.result_len,
                        source,
                        &slabs.get_slab_sizes(rows.len()),
                        stage,
                    );
                }
            },
        );
        if is_nested {
            let mut overflows = std::mem::take(&mut *lock(&overflows));
            // The order of the terms must not depend on the threads.
            overflows.sort_unstable_by_key(|(slab, overflow)| (overflow.index, *slab));
            let stage = Stage::Final {
                count: slabs.rows * slabs.row_len / slabs.result_len,
                overflows: &Vec::from_iter(overflows.into_iter().map(|(_, overflow)| overflow)),
            };
            reduce(
                bases.get(&call.result),
                slabs.result_len,
                target.0[0],
                &slabs.get_partial_sizes(),
                stage,
            );
        }
    }
}
