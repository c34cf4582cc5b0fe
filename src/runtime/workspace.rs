//! Runs a plan on its target, and hands over the results.

use super::cpu;
use super::plan::{Allocation, Plan};
use crate::backend::Target;
use crate::cpu::{BufferRef, KernelError};
use crate::error::ShapeError;
use crate::ir::Origin;
use crate::layout::Sizes;
use crate::shape::NamedSizes;
use crate::storage::{Memory, PackedWeightCache, UntypedBuffer};
use crate::tensor::checks;
use std::panic::Location;
use std::ptr::NonNull;
use std::time::Duration;

/// The tensors that a plan is run on.
pub(crate) trait Inputs {
    /// The address of an input's first element.
    fn get_address(&mut self, input: usize, is_overwritten: bool) -> *mut u8;

    fn get_packed_cache(&self, input: usize) -> Option<&PackedWeightCache>;

    #[cfg(feature = "cuda")]
    fn get_memory(&self, input: usize) -> &Memory;
}

impl Inputs for () {
    fn get_address(&mut self, input: usize, _: bool) -> *mut u8 {
        unreachable!("the plan has no input {input}")
    }

    fn get_packed_cache(&self, _: usize) -> Option<&PackedWeightCache> {
        None
    }

    #[cfg(feature = "cuda")]
    fn get_memory(&self, input: usize) -> &Memory {
        unreachable!("the plan has no input {input}")
    }
}

/// An error, and the line of the op that caused it.
#[derive(Clone)]
pub(crate) struct RunError {
    pub error: ShapeError,
    pub location: Option<&'static Location<'static>>,
}

impl From<ShapeError> for RunError {
    fn from(error: ShapeError) -> Self {
        Self {
            error,
            location: None,
        }
    }
}

impl RunError {
    /// `sizes` are those of the op's first operand.
    #[cold]
    pub(super) fn from_kernel(op: &str, origin: Origin, sizes: &Sizes, error: KernelError) -> Self {
        let dims = origin.dims;
        let operand = if dims.len() == sizes.rank() {
            NamedSizes { sizes, dims }
        } else {
            NamedSizes::unnamed(sizes)
        };
        Self {
            error: checks::make_kernel_error(op, operand, error),
            location: Some(origin.location),
        }
    }

    /// `raise`, unless an enclosing call returns errors.
    #[cfg(feature = "cuda")]
    #[cold]
    #[track_caller]
    pub(crate) fn throw(self) -> ! {
        if crate::unwind::is_catching() {
            crate::unwind::throw(self.error)
        }
        self.raise()
    }

    #[cold]
    #[track_caller]
    pub(crate) fn raise(self) -> ! {
        match self.location {
            Some(location) => panic!("{}\n  in the op at {location}", self.error),
            None => self.error.raise(),
        }
    }
}

/// When a run on a GPU returns. One on the CPU is always complete.
pub(crate) enum Completion<'a> {
    /// Once its steps are queued. An invalid value is reported when a result is read.
    Defer,
    /// Once every step that can fail has run.
    Wait,
    /// Once all have run, one at a time, with the time of each.
    Profile(&'a mut Vec<Duration>),
}

/// The memory and the base address of each `Allocation::Result`.
pub(super) type Results = Vec<(Memory, NonNull<u8>)>;

/// The memory that one run at a time uses, and retains for the next.
#[derive(Default)]
pub(crate) struct Workspace {
    cpu: cpu::Executor,
    results: Results,
}

// SAFETY: it owns its memory, and the other addresses are used only during a run.
unsafe impl Send for Workspace {}

impl Workspace {
    /// # Safety
    ///
    /// The inputs must be in the memory of the plan's target, and have the layouts and the element types that it
    /// was made for.
    #[inline]
    pub(crate) unsafe fn run(
        &mut self,
        plan: &Plan,
        inputs: &mut impl Inputs,
        completion: Completion,
    ) -> Result<(), RunError> {
        self.results.clear();
        // SAFETY: the caller vouches for the inputs.
        unsafe {
            match (plan.target, completion) {
                #[cfg(feature = "cuda")]
                (Target::Cuda, completion) => {
                    super::cuda::run(plan, inputs, &mut self.results, completion)
                }
                (Target::Cpu, completion) => {
                    let times = if let Completion::Profile(times) = completion {
                        Some(times)
                    } else {
                        None
                    };
                    self.cpu.run(plan, inputs, &mut self.results, times)
                }
            }
        }
    }

    /// # Safety
    ///
    /// The last run must have been of this plan, and have succeeded.
    #[inline]
    pub(crate) unsafe fn get_result(&self, plan: &Plan, index: usize) -> UntypedBuffer {
        let BufferRef {
            buffer,
            layout,
            element,
        } = plan.results[index];
        // SAFETY: the layout is a view of the buffer's elements, which the run has written.
        unsafe {
            match plan.allocations[buffer] {
                Allocation::Result { index, .. } => UntypedBuffer::from_parts(
                    self.results[index].0.clone(),
                    self.results[index].1,
                    layout,
                    element,
                    plan.target == Target::Cpu,
                ),
                Allocation::Constant(index) => plan.constants[index].with_layout(layout),
                allocation => unreachable!("result {index} is in {allocation:?}"),
            }
        }
    }

    /// Drops its references to the results.
    #[inline]
    pub(crate) fn release(&mut self) {
        self.results.clear();
    }
}
