//! A plan, with the stages that led to it. A new call redoes only the stages that do not fit it.
//!
//! | a call needs a new | if |
//! |---|---|
//! | trace | a setting, an element type or a rank is new, or a guard of every trace fails |
//! | lowering | the trace recorded other ops, or a guard of every executable fails |
//! | plan | a size or a stride is new |

use super::binding::{InputInfo, Key};
use super::tracer::{Program, Recording};
use crate::error::ShapeError;
use crate::ir::{DimExpr, Function, Guard, Op};
use crate::runtime::{Executable, Options, Plan};
use crate::storage::Cache;
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// The address and the bytes of each block of memory that something holds. Others may hold the same blocks.
type Footprint = Vec<(usize, usize)>;

/// A program, and the calls for which it is right.
pub(super) struct GuardedProgram {
    program: Arc<Program>,
    guards: Vec<Guard>,
    settings: Vec<u64>,
    /// For each input, whether it may be written.
    exclusivity: Vec<bool>,
}

pub(super) struct Instance {
    pub key: Key,
    pub plan: Plan,
    /// Each output that replaces an input and is not written in place, and that input.
    pub replacements: Vec<(usize, usize)>,
    pub guarded: Arc<GuardedProgram>,
    lowering: Arc<Lowering>,
}

struct Lowering {
    executable: Executable,
    /// Its own, and that of its program.
    footprint: Footprint,
}

impl GuardedProgram {
    /// If an earlier trace recorded the same program, that one is shared.
    pub(super) fn new(
        recording: Recording,
        key: &Key,
        inputs: &[InputInfo],
        instances: &[&Instance],
    ) -> Arc<Self> {
        let mut checked = FxHashSet::default();
        let mut programs = instances
            .iter()
            .map(|instance| &instance.guarded.program)
            .filter(|program| checked.insert(Arc::as_ptr(program)));
        let program = programs
            .find(|program| ***program == recording.program)
            .cloned()
            .unwrap_or_else(|| Arc::new(recording.program));
        Arc::new(Self {
            program,
            guards: recording.guards,
            settings: key.settings.clone(),
            exclusivity: inputs.iter().map(|input| input.is_exclusive).collect(),
        })
    }

    /// The values of the symbols in a call, if the program is right for it.
    pub(super) fn bind(&self, key: &Key, inputs: &[InputInfo]) -> Option<Vec<i64>> {
        let types = &self.program.input_types;
        if self.settings != key.settings
            || !inputs
                .iter()
                .map(|input| &input.is_exclusive)
                .eq(&self.exclusivity)
        {
            return None;
        }
        // A symbol of a dim that `Module::convert` skipped is never read.
        let mut symbols = vec![-1; self.program.symbol_names.len()];
        // The later inputs are the likelier to differ from call to call.
        for (ty, input) in types.iter().zip(inputs).rev() {
            (ty.element == input.element && ty.rank() == input.layout.rank()).then_some(())?;
            for (dim, &size) in ty.dims.iter().zip(input.layout.shape()) {
                match dim.as_symbol() {
                    Some(symbol) => [-1, size as i64]
                        .contains(&std::mem::replace(&mut symbols[symbol], size as i64)),
                    None => *dim == DimExpr::from(size),
                }
                .then_some(())?;
            }
        }
        self.guards
            .iter()
            .all(|guard| guard.holds(&symbols))
            .then_some(symbols)
    }
}

impl Instance {
    /// `symbols` are those that `guarded` binds for the call. `instances` may have an executable to reuse.
    pub(super) fn new(
        guarded: Arc<GuardedProgram>,
        symbols: &[i64],
        key: Key,
        inputs: &[InputInfo],
        instances: &[&Instance],
        options: Options,
    ) -> Result<Self, ShapeError> {
        let program = &guarded.program;
        let first_replacement = program.function.outputs.len() - program.replaced_inputs.len();
        let is_reusable = |instance: &&&Instance| {
            Arc::ptr_eq(&instance.guarded.program, program)
                && instance.guarded.exclusivity == guarded.exclusivity
                && instance.lowering.executable.accepts(symbols)
        };
        let lowering = match instances.iter().find(is_reusable) {
            Some(instance) => instance.lowering.clone(),
            None => {
                let writable_inputs = program
                    .replaced_inputs
                    .iter()
                    .map(|&input| inputs[input].is_exclusive.then_some(input));
                let replaced_inputs = std::iter::repeat_n(None, first_replacement)
                    .chain(writable_inputs)
                    .collect();
                let executable = Executable::new(
                    &program.function,
                    symbols,
                    program.kernels.clone(),
                    replaced_inputs,
                    options,
                )?;
                let footprint = [&program.function, executable.get_function()]
                    .into_iter()
                    .flat_map(measure_footprint)
                    .collect();
                Arc::new(Lowering {
                    executable,
                    footprint,
                })
            }
        };
        let layouts = Vec::from_iter(inputs.iter().map(|input| input.layout));
        let plan =
            lowering
                .executable
                .specialize(symbols, &layouts, program.input_names.clone())?;
        let replacements = (first_replacement..)
            .zip(program.replaced_inputs.iter().copied())
            .filter(|&(result, _)| !plan.is_in_place(result))
            .collect();
        Ok(Self {
            key,
            plan,
            replacements,
            guarded,
            lowering,
        })
    }
}

fn measure_footprint(function: &Function) -> Footprint {
    let constants = function.nodes().iter().filter_map(|node| match &node.op {
        Op::Constant(literal) if literal.layout().len() > 1 => {
            Some(literal.memory().get_address_and_size())
        }
        _ => None,
    });
    constants
        .chain([(function.nodes().as_ptr().addr(), function.count_bytes())])
        .collect()
}

/// How many of the instances, from the most recent, fit [`Cache::Plans`].
pub(super) fn count_retained(instances: &[&Instance]) -> usize {
    // Training and evaluation, or prefill and decoding, must not evict each other.
    const EXEMPT_COUNT: usize = 2;
    let mut counted = FxHashSet::default();
    let mut total = 0;
    let fits = |&(index, instance): &(usize, &&Instance)| {
        let mut bytes = instance.plan.count_bytes();
        if counted.insert(Arc::as_ptr(&instance.lowering).addr()) {
            bytes += instance
                .lowering
                .footprint
                .iter()
                .filter(|&&(address, _)| counted.insert(address))
                .map(|(_, bytes)| bytes)
                .sum::<usize>();
        }
        total += if index < EXEMPT_COUNT { 0 } else { bytes };
        total <= Cache::Plans.limit()
    };
    instances.iter().enumerate().take_while(fits).count()
}
