//! Makes the step of a node that is not fused.

use super::action::{Action, Call};
use super::kernels::count_values;
use crate::cpu::{BufferRef, ErasedKernel, KernelCode};
use crate::error::ShapeError;
use crate::ir::{CompositeOp, Function, Node, Op};
use crate::layout::{Sizes, View};
use crate::runtime::plan::{self, Allocation, Step};
use crate::runtime::specialize::{Specializer, apply_view};

impl Specializer<'_> {
    pub(super) fn find_kernel(&self, function: &Function, node: &Node) -> ErasedKernel {
        let kernel = self.executable.kernels.find(function, node, self.symbols);
        kernel.unwrap_or_else(|| {
            panic!(
                "no CPU kernel for {:?} with the result {}",
                node.op,
                function.get_type(node.output())
            )
        })
    }

    /// Appends the results of the node to `values`.
    pub(in crate::runtime) fn add_kernel(
        &mut self,
        function: &Function,
        node: &Node,
        mut inputs: Vec<BufferRef>,
        values: &mut Vec<BufferRef>,
    ) -> Result<(), ShapeError> {
        let kernel = self.find_kernel(function, node);
        let element = function.get_type(node.output()).element;
        if matches!(node.op, Op::Composite(CompositeOp::WideningMatMul))
            && !inputs[1].layout.strides().contains(&1)
        {
            inputs[1] = self.add_copy(inputs[1], node.origin);
        }
        let first_value = values.len();
        let action = match &kernel.code {
            KernelCode::Map(map) => {
                kernel.check_map(inputs.iter().map(|input| input.element), element);
                let sizes = self.get_sizes(function, node.output())?;
                values.push(self.allocate(&sizes, element));
                Action::Map(map.clone())
            }
            KernelCode::Kernel(_) if node.outputs().len() == 1 => {
                let sizes = self.get_sizes(function, node.output())?;
                values.push(self.allocate(&sizes, element));
                Action::Kernel(self.make_call(&node.op, kernel, &inputs, values[first_value]))
            }
            KernelCode::Kernel(_) => {
                let all_sizes = node
                    .outputs()
                    .map(|output| self.get_sizes(function, output))
                    .collect::<Result<Vec<_>, _>>()?;
                let len = all_sizes
                    .iter()
                    .fold(0, |len: usize, sizes| len.saturating_add(sizes.count()));
                let result = self.allocate(&Sizes::new(&[len]), element);
                let mut start = 0;
                for sizes in all_sizes {
                    let part = apply_view(
                        result,
                        &View::Slice {
                            axis: 0,
                            start,
                            len: sizes.count(),
                            step: 1,
                        },
                    );
                    values.extend(part.and_then(|part| apply_view(part, &View::Reshape(sizes))));
                    start += sizes.count();
                }
                Action::Kernel(self.make_call(&node.op, kernel, &inputs, result))
            }
            KernelCode::Update(update) => {
                let (targets, operands) = inputs.split_at(node.outputs().len());
                let value_count = count_values(&node.op, operands);
                kernel.check_operands(operands.split_at(value_count), targets);
                assert!(
                    targets
                        .iter()
                        .all(|target| target.layout.len() == targets[0].layout.len()),
                    "the targets of an update have different lengths"
                );
                self.allocate_targets(node, &inputs, values);
                Action::Update {
                    update: update.clone(),
                    value_count,
                    can_fail_later: false,
                }
            }
        };
        self.plan.steps.push(Step {
            op: node.op.clone(),
            origin: node.origin,
            inputs,
            outputs: values[first_value..].to_vec(),
            action: plan::Action::Cpu(action),
        });
        Ok(())
    }

    pub(super) fn make_call(
        &self,
        op: &Op,
        kernel: ErasedKernel,
        operands: &[BufferRef],
        result: BufferRef,
    ) -> Call {
        let value_count = count_values(op, operands);
        kernel.check_operands(operands.split_at(value_count), &[result]);
        let KernelCode::Kernel(kernel) = kernel.code else {
            unreachable!("{op:?} is neither elementwise nor an update")
        };
        let is_fixed = |weight: &BufferRef| match self.plan.allocations[weight.buffer] {
            Allocation::Input { index, .. } => {
                !self.executable.replaced_inputs.contains(&Some(index))
            }
            allocation => matches!(allocation, Allocation::Constant(_)),
        };
        let caches_weight = self.executable.options.passes.packing
            && matches!(op, Op::MatMul | Op::Conv { .. })
            && is_fixed(&operands[1]);
        Call {
            kernel,
            value_count,
            result,
            caches_weight,
        }
    }
}
