//! Makes the plan of an executable for one set of sizes and strides. Views become layouts, and each other node a step.

use super::buffer_assignment::assign_buffers;
use super::cpu;
use super::executable::Executable;
use super::plan::{Action, Allocation, Buffer, Plan, Step};
use super::verify::verify_plan;
use crate::backend::Target;
use crate::cpu::BufferRef;
use crate::element::{ElementType, Primitive, with_dtype};
use crate::error::ShapeError;
use crate::ir::{Function, Literal, Node, Op, Origin, ValueId, evaluate_dims};
use crate::layout::{Layout, Sizes, View};
use crate::storage::pool::count_bytes;
use std::sync::Arc;

pub(super) struct Specializer<'a> {
    pub executable: &'a Executable,
    pub symbols: &'a [i64],
    pub plan: Plan,
    input_layouts: &'a [Layout],
    /// For each buffer, the index of the last node that reads any value in it.
    last_uses: Vec<usize>,
}

impl Executable {
    /// The guards of the executable and of its source must hold for `symbols`, and the inputs must have the sizes
    /// that those give.
    pub(crate) fn specialize(
        &self,
        symbols: &[i64],
        input_layouts: &[Layout],
        input_names: Arc<Vec<String>>,
    ) -> Result<Plan, ShapeError> {
        let function = &self.function;
        let capacity = function
            .nodes()
            .iter()
            .filter(|node| !matches!(node.op, Op::View(_)))
            .count();
        let plan = Plan {
            steps: Vec::with_capacity(capacity),
            buffers: Vec::with_capacity(capacity),
            input_names,
            target: self.options.target,
            ..Plan::default()
        };
        let mut specializer = Specializer {
            executable: self,
            symbols,
            plan,
            input_layouts,
            last_uses: Vec::with_capacity(capacity),
        };
        let mut values = Vec::with_capacity(function.value_count());
        for node in function.nodes() {
            specializer.add_node(function, node, &mut values)?;
            for value in node.outputs() {
                let last_use = &mut specializer.last_uses[values[value.index()].buffer];
                *last_use = self.last_uses[value.index()].unwrap_or(0).max(*last_use);
            }
        }
        for (index, &output) in function.outputs.iter().enumerate() {
            specializer.add_result(
                index,
                values[output.index()],
                function.get_definition(output).origin,
            );
        }
        let mut plan = specializer.plan;
        plan.steps.shrink_to_fit();
        assign_buffers(&mut plan, self.options.passes.reuse);
        if cfg!(debug_assertions) {
            verify_plan(&plan);
        }
        match self.options.target {
            Target::Cpu => cpu::finish_plan(&mut plan),
            #[cfg(feature = "cuda")]
            Target::Cuda => plan.device_program = super::cuda::Program::load(&plan)?,
        }
        Ok(plan)
    }
}

#[cold]
fn make_overflow_error(op: &Op) -> ShapeError {
    ShapeError::new(format_args!(
        "{}: the result has too many elements to count",
        op.name()
    ))
}

impl Specializer<'_> {
    pub(super) fn get_sizes(
        &self,
        function: &Function,
        value: ValueId,
    ) -> Result<Sizes, ShapeError> {
        evaluate_dims(&function.get_type(value).dims, self.symbols)
            .ok_or_else(|| make_overflow_error(&function.get_definition(value).op))
    }

    fn add_buffer(
        &mut self,
        allocation: Allocation,
        layout: Layout,
        element: &'static ElementType,
    ) -> BufferRef {
        self.plan.buffers.push(Buffer { layout, element });
        self.plan.allocations.push(allocation);
        self.last_uses.push(0);
        BufferRef {
            buffer: self.last_uses.len() - 1,
            layout,
            element,
        }
    }

    /// `assign_buffers` gives it its allocation.
    pub(super) fn allocate(&mut self, sizes: &Sizes, element: &'static ElementType) -> BufferRef {
        // A broadcast can be of any size, and the later stages add and round these.
        count_bytes(sizes.count(), element.size);
        self.add_buffer(
            Allocation::Arena { offset: 0 },
            Layout::dense(sizes),
            element,
        )
    }

    pub(super) fn add_constant(&mut self, literal: Literal) -> BufferRef {
        let constant = self.add_buffer(
            Allocation::Constant(self.plan.constants.len()),
            *literal.layout(),
            literal.element(),
        );
        self.plan.constants.push(literal);
        constant
    }

    pub(super) fn add_copy(&mut self, source: BufferRef, origin: Origin) -> BufferRef {
        let copy = self.allocate(source.layout.sizes(), source.element);
        let action = match self.plan.target {
            Target::Cpu => Action::Cpu(cpu::Action::Copy),
            #[cfg(feature = "cuda")]
            Target::Cuda => self.generate_copy(source, copy, origin),
        };
        self.plan.steps.push(Step {
            op: Op::Copy,
            origin,
            inputs: vec![source],
            outputs: vec![copy],
            action,
        });
        copy
    }

    /// Whether it is all of its buffer, in row-major order.
    fn is_whole(&self, operand: &BufferRef) -> bool {
        let whole = &self.plan.buffers[operand.buffer].layout;
        whole.is_contiguous()
            && operand.layout.is_contiguous()
            && operand.layout.len() == whole.len()
    }

    /// Appends the results of a node to `values`, which holds those of the earlier nodes of `function`.
    pub(super) fn add_node(
        &mut self,
        function: &Function,
        node: &Node,
        values: &mut Vec<BufferRef>,
    ) -> Result<(), ShapeError> {
        let value = match node.op {
            Op::Input(index) => {
                let layout = self.input_layouts[index];
                let element = function.get_type(node.output()).element;
                self.add_buffer(
                    Allocation::Input {
                        index,
                        offset: layout.offset() * element.size,
                        is_overwritten: false,
                    },
                    layout,
                    element,
                )
            }
            Op::Constant(ref literal) => self.add_constant(literal.clone()),
            Op::Size(ref dim, dtype) => {
                let size = dim
                    .evaluate(self.symbols)
                    .ok_or_else(|| make_overflow_error(&node.op))?;
                self.add_constant(with_dtype!(dtype, T => Literal::scalar(T::from_i64(size))))
            }
            Op::View(ref view) => {
                let source = values[node.inputs[0].index()];
                let view = view
                    .evaluate(self.symbols)
                    .ok_or_else(|| make_overflow_error(&node.op))?;
                // Only a reshape can need a copy.
                apply_view(source, &view).unwrap_or_else(|| {
                    apply_view(self.add_copy(source, node.origin), &view)
                        .expect("the guards hold, so the view fits its source")
                })
            }
            Op::Copy => match values[node.inputs[0].index()] {
                source if source.layout.is_contiguous() => source,
                source => self.add_copy(source, node.origin),
            },
            _ => {
                let inputs = node
                    .inputs
                    .iter()
                    .map(|input| values[input.index()])
                    .collect();
                return match (self.plan.target, &node.op) {
                    (Target::Cpu, Op::Fusion(body)) => self.add_fusion(node, body, inputs, values),
                    (Target::Cpu, _) => self.add_kernel(function, node, inputs, values),
                    #[cfg(feature = "cuda")]
                    (Target::Cuda, _) => self.add_device_step(function, node, inputs, values),
                };
            }
        };
        values.push(value);
        Ok(())
    }

    /// Appends the results of an update to `values`. Each is its target, if that may be overwritten.
    pub(super) fn allocate_targets(
        &mut self,
        node: &Node,
        inputs: &[BufferRef],
        values: &mut Vec<BufferRef>,
    ) {
        for (&target, output) in inputs.iter().zip(node.outputs()) {
            values.push(match self.try_overwrite(&target, inputs, output) {
                true => BufferRef {
                    layout: Layout::dense(target.layout.sizes()),
                    ..target
                },
                false => self.allocate(target.layout.sizes(), target.element),
            });
        }
    }

    /// Whether the update that defines `output` may write over `target`. An input is then marked as overwritten.
    fn try_overwrite(&mut self, target: &BufferRef, inputs: &[BufferRef], output: ValueId) -> bool {
        let Executable {
            function,
            options,
            destinations,
            replaced_inputs,
            ..
        } = self.executable;
        let is_free = options.passes.reuse
            && self.last_uses[target.buffer] == function.get_node_index(output)
            && self.is_whole(target)
            && inputs
                .iter()
                .filter(|input| input.buffer == target.buffer)
                .count()
                == 1;
        match &mut self.plan.allocations[target.buffer] {
            Allocation::Input {
                index,
                is_overwritten,
                ..
            } if is_free => {
                let replaces_input = destinations[output.index()].is_some_and(|result| {
                    replaced_inputs[result] == Some(*index)
                        && evaluate_dims(
                            &function.get_type(function.outputs[result]).dims,
                            self.symbols,
                        )
                        .as_ref()
                            == Some(self.input_layouts[*index].sizes())
                });
                *is_overwritten |= replaces_input;
                replaces_input
            }
            allocation => is_free && matches!(allocation, Allocation::Arena { .. }),
        }
    }

    fn add_result(&mut self, position: usize, result: BufferRef, origin: Origin) {
        let result = match self.plan.allocations[result.buffer] {
            Allocation::Input {
                index,
                is_overwritten: true,
                ..
            } if self.executable.replaced_inputs[position] == Some(index)
                && result.layout == self.input_layouts[index] =>
            {
                result
            }
            // The caller keeps an input, and may have only borrowed it.
            Allocation::Input { .. } => self.add_copy(result, origin),
            // A literal is in host memory.
            Allocation::Constant(_) if self.plan.target != Target::Cpu => {
                self.add_copy(result, origin)
            }
            _ => result,
        };
        self.plan.results.push(result);
    }
}

pub(super) fn apply_view(source: BufferRef, view: &View) -> Option<BufferRef> {
    Some(BufferRef {
        layout: source.layout.view(view)?,
        ..source
    })
}
