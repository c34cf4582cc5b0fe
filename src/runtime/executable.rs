//! A function that is optimised for a target, once for all the sizes that its guards allow.

use super::cpu::{self, KernelTable};
use super::{Completion, Passes, Workspace};
use crate::backend::Target;
use crate::error::ShapeError;
use crate::ir::{Builder, CompositeOp, Function, Guard, Literal, Node, Op, ViewOp, verify};
use crate::transform::constant_folding::fold_constants;
use crate::transform::cse::eliminate_common_subexpressions;
use crate::transform::decompose::decompose_all;
use crate::transform::fusion::fuse;
use crate::transform::schedule::sink_optimizer_steps;
use crate::transform::simplify::simplify;
use std::sync::Arc;

#[derive(Clone, Copy)]
pub(crate) struct Options {
    pub target: Target,
    pub passes: Passes,
    /// Whether composites on floats run as their decompositions, even where they have kernels.
    pub decomposes: bool,
    /// Whether large `f32` products on a GPU may round their operands to TF32.
    #[cfg(feature = "cuda")]
    pub allows_tf32: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            target: Target::Cpu,
            passes: Passes::ALL,
            decomposes: false,
            #[cfg(feature = "cuda")]
            allows_tf32: false,
        }
    }
}

/// A fused function, with all that `specialize` needs and that does not depend on the sizes.
pub(crate) struct Executable {
    pub(super) function: Function,
    pub(super) kernels: Arc<KernelTable>,
    pub(super) options: Options,
    /// For each output, the input that it replaces, if that may be written.
    pub(super) replaced_inputs: Vec<Option<usize>>,
    pub(super) last_uses: Vec<Option<usize>>,
    /// For each value, the output that it becomes, through any more updates, if that replaces an input.
    pub(super) destinations: Vec<Option<usize>>,
    guards: Vec<Guard>,
}

impl Executable {
    /// `symbols` are sizes for which the function is valid. They decide what depends on sizes, under guards.
    pub(crate) fn new(
        source: &Function,
        symbols: &[i64],
        kernels: Arc<KernelTable>,
        replaced_inputs: Vec<Option<usize>>,
        options: Options,
    ) -> Result<Self, ShapeError> {
        let passes = PassRunner {
            builder: &Builder::new(symbols),
            symbols,
            kernels: &kernels,
            options,
        };
        let function = passes.verify(simplify(source, passes.builder));
        let function = match options.target {
            Target::Cpu => cpu::lower(function, &passes)?,
            #[cfg(feature = "cuda")]
            Target::Cuda => super::cuda::lower(function, &passes)?,
        };
        let guards = std::mem::take(&mut passes.builder.lock().guards);
        Ok(Self {
            last_uses: function.find_last_uses(),
            destinations: find_destinations(&function, &replaced_inputs),
            function,
            kernels,
            options,
            replaced_inputs,
            guards: guards.into_iter().collect(),
        })
    }

    /// Whether it is also the right lowering for these sizes, for which its source must be valid.
    pub(crate) fn accepts(&self, symbols: &[i64]) -> bool {
        self.guards.iter().all(|guard| guard.holds(symbols))
    }

    pub(crate) fn get_function(&self) -> &Function {
        &self.function
    }
}

/// Runs the passes that every target has, each if the options enable it. A target decides their order.
pub(super) struct PassRunner<'a> {
    /// It collects the guards of the passes.
    pub builder: &'a Builder,
    pub symbols: &'a [i64],
    pub kernels: &'a Arc<KernelTable>,
    pub options: Options,
}

impl PassRunner<'_> {
    pub(super) fn verify(&self, function: Function) -> Function {
        if cfg!(debug_assertions) {
            verify(&function, self.symbols);
        }
        function
    }

    /// Whether the options ask to decompose the node. Only for floats does the CPU have a kernel for every op of a
    /// decomposition.
    pub(super) fn forces_decomposition(&self, function: &Function, node: &Node) -> bool {
        self.options.decomposes
            && (matches!(node.op, Op::Composite(CompositeOp::Check(_)))
                || function.get_type(node.inputs[0]).element.is_float())
    }

    pub(super) fn decompose(
        &self,
        function: Function,
        should_decompose: &dyn Fn(&Function, &Node) -> bool,
    ) -> Function {
        self.verify(simplify(
            &decompose_all(function, self.builder, should_decompose),
            self.builder,
        ))
    }

    pub(super) fn eliminate_common_subexpressions(&self, function: Function) -> Function {
        match self.options.passes.common_subexpressions {
            true => self.verify(eliminate_common_subexpressions(&function)),
            false => function,
        }
    }

    pub(super) fn fold_constants(&self, function: Function) -> Result<Function, ShapeError> {
        match self.options.passes.constants {
            true => Ok(
                self.verify(fold_constants(function, self.symbols, &|constants| {
                    self.evaluate(constants)
                })?),
            ),
            false => Ok(function),
        }
    }

    pub(super) fn fuse(&self, function: &Function, max_op_count: usize) -> Function {
        let max_op_count = if self.options.passes.fusion {
            max_op_count
        } else {
            0
        };
        self.verify(fuse(&sink_optimizer_steps(function), max_op_count))
    }

    /// Runs a function that has no inputs on the CPU.
    fn evaluate(&self, function: Function) -> Result<Vec<Literal>, ShapeError> {
        let count = function.outputs.len();
        let passes = Passes {
            constants: false,
            packing: false,
            ..self.options.passes
        };
        let options = Options {
            passes,
            ..Options::default()
        };
        let executable = Executable::new(
            &function,
            self.symbols,
            self.kernels.clone(),
            vec![None; count],
            options,
        )?;
        let plan = executable.specialize(self.symbols, &[], Arc::default())?;
        let mut workspace = Workspace::default();
        // SAFETY: the plan has no inputs.
        unsafe { workspace.run(&plan, &mut (), Completion::Wait) }
            .map_err(|failure| failure.error)?;
        // SAFETY: the plan has just run, and succeeded.
        Ok((0..count)
            .map(|index| Literal::new(unsafe { workspace.get_result(&plan, index) }))
            .collect())
    }
}

fn find_destinations(function: &Function, replaced_inputs: &[Option<usize>]) -> Vec<Option<usize>> {
    let mut destinations = vec![None; function.value_count()];
    for (index, output) in function
        .outputs
        .iter()
        .enumerate()
        .filter(|&(index, _)| replaced_inputs[index].is_some())
    {
        destinations[output.index()] = Some(index);
    }
    for node in function
        .nodes()
        .iter()
        .rev()
        .filter(|node| node.op.is_update() || matches!(node.op, Op::View(ViewOp::Reshape(_))))
    {
        for (output, input) in node.outputs().zip(&node.inputs) {
            destinations[input.index()] =
                destinations[input.index()].or(destinations[output.index()]);
        }
    }
    destinations
}
