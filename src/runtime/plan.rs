//! What a plan is made of.

use super::cpu;
use crate::backend::Target;
use crate::cpu::BufferRef;
use crate::element::ElementType;
use crate::ir::{Literal, Op, Origin};
use crate::layout::Layout;
use std::sync::Arc;

/// A compiled function at one set of sizes: its steps, and the memory that they use.
///
/// It prints as one line for each step, and [`to_graphviz`](Self::to_graphviz) draws it.
///
/// ```
/// # use shapewise::prelude::*;
/// let mut f = compile(|x: &Tensor<shape![2, 3], f32, Graph>| (x * 2.0).exp().sum::<Axis<1>>());
/// let text = f.plan(&Tensor::ones()).to_string();
/// assert!(text.contains("v2: f32[2] = sum(exp(mul(arg0, 2.0)))"), "{text}");
/// ```
#[derive(Default)]
pub struct Plan {
    pub(super) target: Target,
    pub(super) steps: Vec<Step>,
    pub(super) buffers: Vec<Buffer>,
    /// That of each buffer. A run reads only these, so they are stored apart.
    pub(super) allocations: Vec<Allocation>,
    pub(super) arena_bytes: usize,
    /// The bytes of the weights that its products could keep packed.
    pub(super) packable_bytes: usize,
    pub(super) constants: Vec<Literal>,
    pub(super) results: Vec<BufferRef>,
    pub(super) input_names: Arc<Vec<String>>,
    #[cfg(feature = "cuda")]
    pub(super) device_program: super::cuda::Program,
}

/// The memory of an input, of a constant, or of a result of a step.
pub(super) struct Buffer {
    pub layout: Layout,
    pub element: &'static ElementType,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Allocation {
    /// The buffer starts `offset` bytes before the input's first element.
    Input {
        index: usize,
        offset: usize,
        is_overwritten: bool,
    },
    Constant(usize),
    Arena {
        offset: usize,
    },
    /// New memory on each run, for the caller. `index` counts these.
    Result {
        index: usize,
        bytes: usize,
    },
}

pub(super) struct Step {
    pub op: Op,
    pub origin: Origin,
    /// One for each operand of the op, and for each result.
    pub inputs: Vec<BufferRef>,
    pub outputs: Vec<BufferRef>,
    pub action: Action,
}

#[allow(
    clippy::large_enum_variant,
    reason = "a box would cost each step of a CPU run a load"
)]
pub(super) enum Action {
    Cpu(cpu::Action),
    #[cfg(feature = "cuda")]
    Cuda(super::cuda::Action),
}

impl Buffer {
    pub(super) fn count_bytes(&self) -> usize {
        self.layout.len().saturating_mul(self.element.size)
    }
}

impl Step {
    /// Its outputs, and its temporary buffers.
    pub(super) fn iter_writes(&self) -> impl Iterator<Item = &BufferRef> {
        let temporaries = match &self.action {
            Action::Cpu(_) => self
                .get_call()
                .map_or(&[][..], |(call, _)| std::slice::from_ref(&call.result)),
            #[cfg(feature = "cuda")]
            Action::Cuda(action) => &action.temporaries,
        };
        self.outputs.iter().chain(temporaries)
    }
}

impl Plan {
    /// The number of steps.
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    /// Whether it computes nothing.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// The bytes that hold what lies between the inputs and the results.
    pub fn arena_bytes(&self) -> usize {
        self.arena_bytes
    }

    /// An estimate of its memory, without that of its constants.
    pub(crate) fn count_bytes(&self) -> usize {
        // A step has about four operands and results, and its loop takes as much again.
        size_of_val(&self.steps[..])
            + size_of_val(&self.buffers[..])
            + 6 * self.steps.len() * size_of::<BufferRef>()
    }

    /// Whether a result was written over the input that it replaces.
    pub(crate) fn is_in_place(&self, result: usize) -> bool {
        matches!(
            self.allocations[self.results[result].buffer],
            Allocation::Input { .. }
        )
    }
}
