//! Makes the step of a node: allocates its results, and has `codegen` write its kernels.

use super::Result;
use super::codegen::{Generator, Launch, Operation};
use super::status::Check;
use crate::cpu::BufferRef;
use crate::ir::{Function, Node, Op, Origin};
use crate::runtime::plan::{self, Step};
use crate::runtime::specialize::Specializer;

/// What a step does on a GPU.
#[derive(Default)]
pub(in crate::runtime) struct Action {
    pub(super) launches: Vec<Launch>,
    pub(super) checks: Vec<Check>,
    pub temporaries: Vec<BufferRef>,
}

impl Specializer<'_> {
    pub(in crate::runtime) fn generate_copy(
        &mut self,
        source: BufferRef,
        target: BufferRef,
        origin: Origin,
    ) -> plan::Action {
        plan::Action::Cuda(Generator::generate_action(
            self,
            &Operation::new(&Op::Copy, origin, vec![source], vec![target]),
        ))
    }

    /// Appends the results of the node to `values`.
    pub(in crate::runtime) fn add_device_step(
        &mut self,
        function: &Function,
        node: &Node,
        inputs: Vec<BufferRef>,
        values: &mut Vec<BufferRef>,
    ) -> Result<()> {
        let first_value = values.len();
        if node.op.is_update() {
            self.allocate_targets(node, &inputs, values);
        } else {
            for output in node.outputs() {
                let sizes = self.get_sizes(function, output)?;
                values.push(self.allocate(&sizes, function.get_type(output).element));
            }
        }
        let outputs = values[first_value..].to_vec();
        let op = node.op.specialize(self.symbols);
        let mut operation = match &op {
            Op::Fusion(body) => Operation::from_fusion(body, &inputs, &outputs, |value| {
                self.get_sizes(body, value)
            })?,
            _ => Operation::new(&op, node.origin, inputs.clone(), outputs.clone()),
        };
        operation.unused_outputs = node
            .outputs()
            .map(|output| self.executable.last_uses[output.index()].is_none())
            .collect();
        let action = plan::Action::Cuda(Generator::generate_action(self, &operation));
        self.plan.steps.push(Step {
            op: node.op.clone(),
            origin: node.origin,
            inputs,
            outputs,
            action,
        });
        Ok(())
    }
}
