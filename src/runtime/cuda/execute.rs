//! Queues one run of a plan.

use super::Result;
use super::driver::{Address, Gpu};
use super::memory::DeviceMemory;
use super::program::Addresses;
use super::status::Status;
use crate::runtime::plan::{Allocation, Plan};
use crate::runtime::workspace::Results;
use crate::runtime::{Completion, Inputs, RunError};
use crate::storage::cache::lock;
use std::sync::Arc;
use std::time::Instant;

/// # Safety
///
/// As for `Workspace::run`, with a plan for the GPU.
pub(in crate::runtime) unsafe fn run(
    plan: &Plan,
    inputs: &mut dyn Inputs,
    results: &mut Results,
    mut completion: Completion,
) -> Result<(), RunError> {
    let program = &plan.device_program;
    // It may be freed as soon as the steps are queued, as the stream orders its next use after them.
    let arena = (plan.arena_bytes > 0)
        .then(|| DeviceMemory::new(plan.arena_bytes))
        .transpose()?;
    let mut addresses = Addresses {
        buffers: Vec::with_capacity(plan.allocations.len()),
        status: 0,
    };
    for (allocation, buffer) in plan.allocations.iter().zip(&plan.buffers) {
        addresses.buffers.push(match *allocation {
            Allocation::Input {
                index,
                offset,
                is_overwritten,
            } => inputs
                .get_address(index, is_overwritten)
                .wrapping_sub(offset) as Address,
            Allocation::Constant(index) => program.constants[index].as_ref().map_or(0, |copy| {
                copy.as_ptr()
                    .wrapping_sub(buffer.layout.offset() * buffer.element.size)
                    as Address
            }),
            Allocation::Arena { offset } => {
                arena.as_ref().map_or(0, |arena| arena.address) + offset as Address
            }
            Allocation::Result { bytes, .. } => results
                .push_mut(DeviceMemory::new(bytes)?.into_parts(bytes))
                .1
                .as_ptr() as Address,
        });
    }

    let is_deferred = matches!(completion, Completion::Defer);
    // A caller that waits for an error gets its arguments back as they were.
    let mut backups = vec![];
    for &buffer in program.unprotected_buffers.iter().filter(|_| !is_deferred) {
        let (address, bytes) = (
            addresses.buffers[buffer],
            plan.buffers[buffer].count_bytes(),
        );
        let (backup, ..) = backups.push_mut((DeviceMemory::new(bytes)?, address, bytes));
        // SAFETY: an input that is overwritten is contiguous, and the backup is new.
        unsafe { Gpu::get()?.lock()?.copy(backup.address, address, bytes) }?;
    }
    let status = loop {
        let status = choose_status(plan, inputs, is_deferred)?;
        let mut queue_work = |record| {
            // A graph that has no checks does not depend on the record.
            addresses.status = if program.checks.is_empty() { 0 } else { record };
            // SAFETY: the caller vouches for the inputs, and the other buffers were allocated above.
            unsafe { launch(plan, &addresses, &mut completion) }
        };
        let outcome = match &status {
            Some(status) => status.record(&program.checks, queue_work),
            None => Some(queue_work(0)),
        };
        if outcome.transpose()?.is_some() {
            break status;
        }
    };
    if !is_deferred {
        let outcome = status.map_or(Ok(()), |status| status.wait());
        for (backup, address, bytes) in backups.iter().filter(|_| outcome.is_err()) {
            // SAFETY: this reverses the copy above, and the run still has the input to itself.
            unsafe { Gpu::get()?.lock()?.copy(*address, backup.address, *bytes) }?;
        }
        return outcome;
    }
    let overwritten = iterate_inputs(plan)
        .filter(|&(_, is_overwritten)| is_overwritten)
        .map(|(index, _)| inputs.get_memory(index));
    for memory in overwritten.chain(results.iter().map(|(memory, _)| memory)) {
        *lock(&DeviceMemory::from_memory(memory).status) = status.clone();
    }
    Ok(())
}

/// The index of each input that the plan reads, and whether it overwrites that.
fn iterate_inputs(plan: &Plan) -> impl Iterator<Item = (usize, bool)> {
    plan.allocations
        .iter()
        .filter_map(|allocation| match *allocation {
            Allocation::Input {
                index,
                is_overwritten,
                ..
            } => Some((index, is_overwritten)),
            _ => None,
        })
}

/// The status that the run's results depend on, if any. It waits for each input that depends on another one.
fn choose_status(
    plan: &Plan,
    inputs: &dyn Inputs,
    is_deferred: bool,
) -> Result<Option<Arc<Status>>, RunError> {
    let current = is_deferred.then(Status::get_current).flatten();
    let mut is_inherited = false;
    for (index, _) in iterate_inputs(plan) {
        let memory = DeviceMemory::from_memory(inputs.get_memory(index));
        match memory.get_status() {
            Some(status)
                if current
                    .as_ref()
                    .is_some_and(|current| Arc::ptr_eq(current, &status)) =>
            {
                is_inherited = true
            }
            Some(status) => {
                status.wait()?;
                *lock(&memory.status) = None;
            }
            None => {}
        }
    }
    Ok(match current {
        _ if !is_inherited && plan.device_program.checks.is_empty() => None,
        Some(current) => Some(current),
        None if is_deferred => Some(Status::start()?),
        None => Some(Status::new()?),
    })
}

/// # Safety
///
/// As for `Program::launch`.
unsafe fn launch(plan: &Plan, addresses: &Addresses, completion: &mut Completion) -> Result<()> {
    let stream = &Gpu::get()?.lock()?;
    let Completion::Profile(times) = completion else {
        // SAFETY: the caller's contract.
        return unsafe { plan.device_program.launch(stream, addresses) };
    };
    stream.synchronize()?;
    for index in 0..plan.steps.len() {
        let start = Instant::now();
        // SAFETY: the caller's contract, and the steps run in order.
        unsafe {
            plan.device_program
                .launch_steps(stream, addresses, |step| step == index)
        }?;
        stream.synchronize()?;
        times.push(start.elapsed());
    }
    Ok(())
}
