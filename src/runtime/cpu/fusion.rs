//! Makes the step of a fused subgraph: a loop over tiles, with the kernel before or after it.

use super::action::Action;
use super::slabs::Slabs;
use crate::cpu::{BufferRef, FusedLoop, FusedOp, FusedOperand, KernelCode};
use crate::error::ShapeError;
use crate::ir::{Function, Node, Op, ValueId};
use crate::layout::{Layout, Sizes};
use crate::runtime::plan::{self, Step};
use crate::runtime::specialize::Specializer;

/// A smaller contraction gets a buffer apart from its epilogue's result, which saves the epilogue a copy.
const MIN_SHARED_BYTES: usize = 8 << 10;

/// An operand with fewer elements is in the cache, whatever its strides.
const MAX_CACHED_LEN: usize = 1024;

/// Whether a row-major loop over `sizes` would read the operand across its memory order.
fn is_transposed(operand: &BufferRef, sizes: &Sizes) -> bool {
    let innermost = || (0..sizes.rank()).rfind(|&axis| sizes[axis] > 1);
    operand.layout.len() > MAX_CACHED_LEN
        && innermost()
            .is_some_and(|axis| !matches!(operand.layout.broadcast_stride(sizes, axis), 0 | 1))
}

impl Specializer<'_> {
    /// Appends the results of the node to `values`.
    pub(in crate::runtime) fn add_fusion(
        &mut self,
        node: &Node,
        body: &Function,
        mut inputs: Vec<BufferRef>,
        values: &mut Vec<BufferRef>,
    ) -> Result<(), ShapeError> {
        // Each node of the body has one result, so the two have the same index.
        let members = &body.nodes()[inputs.len()..];
        let head = members.first().filter(|member| !member.op.is_elementwise());
        let tail = members.last().filter(|member| !member.op.is_elementwise());
        let maps =
            &members[usize::from(head.is_some())..members.len() - usize::from(tail.is_some())];
        let sizes = self.get_sizes(body, maps[0].output())?;

        let loop_operands = maps
            .iter()
            .flat_map(|map| &map.inputs)
            .map(|input| input.index());
        let is_single_transposed =
            members.len() == 1 && inputs.iter().any(|input| is_transposed(input, &sizes));
        if is_single_transposed || sizes.count() < if tail.is_some() { 2 } else { 1 } {
            for member in members {
                self.add_node(body, member, &mut inputs)?;
            }
            values.extend(body.outputs.iter().map(|output| inputs[output.index()]));
            return Ok(());
        }
        for index in loop_operands {
            if let Some(input) = inputs
                .get_mut(index)
                .filter(|input| is_transposed(input, &sizes))
            {
                *input = self.add_copy(*input, node.origin);
            }
        }

        // The value whose address the loop is given on each call.
        let provided = head.map(Node::output).or(tail
            .map(|tail| tail.inputs[0])
            .filter(|operand| !body.outputs.contains(operand)));
        let make_provided = |value| BufferRef {
            buffer: BufferRef::CALLER_PROVIDED,
            layout: Layout::dense(&sizes),
            element: body.get_type(value).element,
        };
        let product = head.map(|head| self.allocate(&sizes, body.get_type(head.output()).element));
        let is_large =
            product.is_some_and(|product| sizes.count() * product.element.size >= MIN_SHARED_BYTES);
        // The last result of the product's type overwrites the product, unless that is a result itself.
        let overwriter = head
            .filter(|head| is_large && !body.outputs.contains(&head.output()))
            .and_then(|head| {
                body.outputs.iter().copied().rfind(|&output| {
                    body.get_type(output).element == body.get_type(head.output()).element
                })
            });
        let mut outputs = Vec::with_capacity(body.outputs.len());
        for &output in &body.outputs {
            outputs.push(match product {
                Some(product) if Some(output) == provided || Some(output) == overwriter => product,
                _ => {
                    let sizes = self.get_sizes(body, output)?;
                    self.allocate(&sizes, body.get_type(output).element)
                }
            });
        }
        let find_output = |value| {
            body.outputs
                .iter()
                .position(|&output| output == value)
                .map(|index| outputs[index])
        };

        // The loop's buffers start with its inputs. It ignores those that only the kernel reads.
        let is_read = |index| {
            maps.iter()
                .any(|map| map.inputs.iter().any(|input| input.index() == index))
        };
        let mut buffers = Vec::with_capacity(inputs.len() + 2);
        buffers.extend(inputs.iter().enumerate().map(|(index, &input)| {
            if is_read(index) {
                input
            } else {
                BufferRef {
                    layout: Layout::SCALAR,
                    ..input
                }
            }
        }));
        buffers.extend(head.map(|head| make_provided(head.output())));
        let first_map = buffers.len();
        let mut ops = Vec::with_capacity(maps.len());
        for map in maps {
            let value = map.output();
            let element = body.get_type(value).element;
            let kernel = self.find_kernel(body, map);
            kernel.check_map(
                map.inputs.iter().map(|&input| body.get_type(input).element),
                element,
            );
            let KernelCode::Map(code) = kernel.code else {
                unreachable!("{:?} is elementwise", map.op)
            };
            let stored = if Some(value) == provided || Some(value) == overwriter {
                Some(make_provided(value))
            } else {
                find_output(value)
            };
            buffers.extend(stored);
            let operands = map.inputs.iter().map(|input| {
                input
                    .index()
                    .checked_sub(first_map)
                    .map_or(FusedOperand::Buffer(input.index()), FusedOperand::Op)
            });
            ops.push(FusedOp {
                map: code,
                inputs: operands.collect(),
                element,
                output: stored.map(|_| buffers.len() - 1),
            });
        }

        let action = match (head.zip(product), tail) {
            (Some((head, product)), _) => {
                let operands =
                    Vec::from_iter(head.inputs.iter().map(|input| inputs[input.index()]));
                let row_axis_count = match head.op {
                    _ if !is_large => 0,
                    Op::Conv { .. } => 2,
                    _ => sizes.rank() - 1,
                };
                let fused_loop = FusedLoop::new(&sizes, &buffers, &ops, row_axis_count);
                Action::Epilogue {
                    is_tiled: is_large
                        && fused_loop.columns()
                            == sizes[row_axis_count..].iter().product::<usize>(),
                    call: self.make_call(
                        &head.op,
                        self.find_kernel(body, head),
                        &operands,
                        product,
                    ),
                    operands,
                    fused_loop,
                }
            }
            (_, Some(tail)) => {
                let find_operand = |&input: &ValueId| {
                    inputs
                        .get(input.index())
                        .copied()
                        .or(find_output(input))
                        .unwrap_or_else(|| make_provided(input))
                };
                let operands = Vec::from_iter(tail.inputs.iter().map(find_operand));
                let result = find_output(tail.output())
                    .expect("a reduction is the last node of its subgraph");
                let call =
                    self.make_call(&tail.op, self.find_kernel(body, tail), &operands, result);
                Action::Slabs {
                    slabs: Box::new(Slabs::new(&tail.op, &call, &operands[0])),
                    fused_loop: FusedLoop::new(&sizes, &buffers, &ops, 0),
                    call,
                    operands,
                }
            }
            _ => Action::Loop(FusedLoop::new(&sizes, &buffers, &ops, 0)),
        };
        values.extend_from_slice(&outputs);
        self.plan.steps.push(Step {
            op: node.op.clone(),
            origin: node.origin,
            inputs,
            outputs,
            action: plan::Action::Cpu(action),
        });
        Ok(())
    }
}
