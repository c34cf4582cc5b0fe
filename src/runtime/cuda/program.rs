//! The launches of a plan, with their kernels loaded and their constants on the device.

use super::Result;
use super::blas::{self, Gemm};
use super::codegen::{Argument, Launch};
use super::driver::{Address, Function, Gpu, Graph, Stream};
use super::kernel_cache::load_kernels;
use super::memory::upload;
use super::status::Checks;
use crate::runtime::plan::{Action, Allocation, Plan};
use crate::storage::UntypedBuffer;
use crate::storage::cache::lock;
use std::collections::BTreeSet;
use std::sync::Mutex;

/// A graph launch costs about as much as this many kernel launches.
const MIN_GRAPH_LAUNCHES: usize = 3;

/// The sets of addresses that a program remembers.
const MAX_GRAPHS: usize = 16;

enum Code {
    /// With the counts of blocks and of threads.
    Kernel(Function, [u32; 2]),
    Gemm(Gemm),
}

struct Call {
    step: usize,
    code: Code,
    arguments: Vec<Argument>,
}

/// The addresses of one run.
#[derive(PartialEq, Clone)]
pub(super) struct Addresses {
    /// One for each buffer of the plan.
    pub buffers: Vec<Address>,
    pub status: Address,
}

#[derive(Default)]
pub(in crate::runtime) struct Program {
    calls: Vec<Call>,
    /// For each constant of the plan, its copy. A scalar is part of the kernels, and has none.
    pub(super) constants: Vec<Option<UntypedBuffer>>,
    pub(super) checks: Checks,
    /// The input buffers that a step overwrites before a later check can fail.
    pub(super) unprotected_buffers: BTreeSet<usize>,
    /// A graph holds addresses, so one is captured when a set of them recurs. The most recent comes first.
    graphs: Mutex<Vec<(Addresses, Option<Graph>)>>,
}

impl Program {
    pub(in crate::runtime) fn load(plan: &Plan) -> Result<Self> {
        let gpu = Gpu::get()?;
        let actions = Vec::from_iter(plan.steps.iter().map(|step| match &step.action {
            Action::Cuda(action) => action,
            Action::Cpu(_) => unreachable!("the plan is for a GPU"),
        }));
        let sources = actions
            .iter()
            .flat_map(|action| &action.launches)
            .filter_map(|launch| match launch {
                Launch::Kernel { source, .. } => Some(source),
                Launch::Gemm(..) => None,
            });
        let mut kernels = load_kernels(&Vec::from_iter(sources))?.into_iter();
        let checks = Checks::from_iter(actions.iter().flat_map(|action| &action.checks).cloned());
        let last_check = actions
            .iter()
            .rposition(|action| !action.checks.is_empty())
            .unwrap_or(0);
        let written = plan.steps[..last_check]
            .iter()
            .flat_map(|step| &step.outputs)
            .map(|output| output.buffer);
        let unprotected_buffers = BTreeSet::from_iter(
            written.filter(|&buffer| matches!(plan.allocations[buffer], Allocation::Input { .. })),
        );
        let mut first_check = 0;
        let mut calls = vec![];
        for (step, action) in actions.into_iter().enumerate() {
            for launch in &action.launches {
                let (code, mut arguments) = match launch {
                    Launch::Kernel {
                        source,
                        block_count,
                        arguments,
                    } => {
                        let (function, constants) =
                            kernels.next().expect("each source has a function");
                        let block_count = u32::try_from(*block_count).unwrap_or(u32::MAX);
                        let parameters = source
                            .numbers
                            .iter()
                            .zip(constants)
                            .filter(|(_, constant)| constant.is_none());
                        let parameters = parameters.map(|(&number, _)| Argument::Number(number));
                        (
                            Code::Kernel(function, [block_count, source.thread_count as u32]),
                            Vec::from_iter(arguments.iter().copied().chain(parameters)),
                        )
                    }
                    Launch::Gemm(gemm, arguments) => {
                        blas::initialize(&gpu.lock()?)?;
                        (Code::Gemm(*gemm), arguments.clone())
                    }
                };
                for argument in &mut arguments {
                    if let Argument::Check(index) = *argument {
                        *argument = Argument::Number(checks[first_check + index].get_id() as i64);
                    }
                }
                calls.push(Call {
                    step,
                    code,
                    arguments,
                });
            }
            first_check += action.checks.len();
        }
        let constants = plan.constants.iter().map(|literal| {
            (literal.layout().len() != 1)
                .then(|| upload(literal))
                .transpose()
        });
        Ok(Self {
            calls,
            constants: constants.collect::<Result<_>>()?,
            checks,
            unprotected_buffers,
            graphs: Mutex::default(),
        })
    }

    /// Queues the launches of the steps that `is_included` picks.
    ///
    /// # Safety
    ///
    /// The addresses must be those of the plan's buffers, and of a record if it has checks.
    pub(super) unsafe fn launch_steps(
        &self,
        stream: &Stream,
        addresses: &Addresses,
        is_included: impl Fn(usize) -> bool,
    ) -> Result<()> {
        let mut values = vec![];
        for call in self.calls.iter().filter(|call| is_included(call.step)) {
            values.clear();
            values.extend(call.arguments.iter().map(|argument| match *argument {
                Argument::Pointer { buffer, offset } => addresses.buffers[buffer] + offset as u64,
                Argument::Number(number) => number as u64,
                Argument::Status => addresses.status,
                Argument::Check(_) => unreachable!("`load` has resolved the checks"),
            }));
            // SAFETY: the code was generated for these arguments, and stays inside the plan's buffers.
            unsafe {
                match call.code {
                    Code::Kernel(function, grid) => stream.launch(function, grid, &mut values),
                    Code::Gemm(gemm) => gemm.launch(stream, &values),
                }
            }?;
        }
        Ok(())
    }

    /// Queues all steps, as one graph if it can.
    ///
    /// # Safety
    ///
    /// As for `launch_steps`.
    pub(super) unsafe fn launch(&self, stream: &Stream, addresses: &Addresses) -> Result<()> {
        // SAFETY: the caller's contract.
        let launch_all = || unsafe { self.launch_steps(stream, addresses, |_| true) };
        if self.calls.len() < MIN_GRAPH_LAUNCHES {
            return launch_all();
        }
        let mut graphs = lock(&self.graphs);
        let Some(position) = graphs.iter().position(|(known, _)| known == addresses) else {
            graphs.truncate(MAX_GRAPHS - 1);
            graphs.insert(0, (addresses.clone(), None));
            return launch_all();
        };
        graphs[..=position].rotate_right(1);
        let graph = match &mut graphs[0].1 {
            Some(graph) => graph,
            empty => empty.insert(stream.capture(launch_all)?),
        };
        // SAFETY: it was captured with these addresses.
        unsafe { stream.replay(graph) }
    }
}
