//! An op with its buffers, and the elementwise ops that are fused before or after it.

use super::generator::{Generator, Position};
use super::scalar::format_op;
use crate::cpu::{BufferRef, KernelError};
use crate::error::ShapeError;
use crate::ir::elementwise::Add;
use crate::ir::{Function, Node, Op, Origin, ValueId};
use crate::layout::{Layout, Sizes};
use crate::runtime::cuda::status::Check;

#[derive(Clone)]
pub(in crate::runtime::cuda) struct Operation<'a> {
    pub op: &'a Op,
    origin: Origin,
    /// With fused ops before it, the first has no buffer. `load_operand` reads it either way.
    pub inputs: Vec<BufferRef>,
    /// With fused ops after it, the first has no buffer. `store_result` writes it either way.
    pub outputs: Vec<BufferRef>,
    /// For each result, whether nothing reads it.
    pub unused_outputs: Vec<bool>,
    fusion: Option<Fusion<'a>>,
}

/// The elementwise nodes of a subgraph. Each node of that has one result, so the two have the same index.
#[derive(Clone, Copy)]
struct Fusion<'a> {
    body: &'a Function,
    nodes: &'a [Node],
    inputs: &'a [BufferRef],
    outputs: &'a [BufferRef],
    /// The value that they take from the op, or give to it.
    boundary: ValueId,
}

impl<'a> Operation<'a> {
    pub(in crate::runtime::cuda) fn new(
        op: &'a Op,
        origin: Origin,
        inputs: Vec<BufferRef>,
        outputs: Vec<BufferRef>,
    ) -> Self {
        Self {
            op,
            origin,
            inputs,
            unused_outputs: vec![false; outputs.len()],
            outputs,
            fusion: None,
        }
    }

    /// The op is the subgraph's contraction or reduction, or else its last node.
    pub(in crate::runtime::cuda) fn from_fusion(
        body: &'a Function,
        inputs: &'a [BufferRef],
        outputs: &'a [BufferRef],
        get_sizes: impl Fn(ValueId) -> Result<Sizes, ShapeError>,
    ) -> Result<Self, ShapeError> {
        let members = &body.nodes()[inputs.len()..];
        let (node, nodes, boundary) = match members {
            [head, nodes @ ..] if !head.op.is_elementwise() => (head, nodes, head.output()),
            [nodes @ .., tail] if !tail.op.is_elementwise() => (tail, nodes, tail.inputs[0]),
            [.., last] => (last, members, last.output()),
            [] => unreachable!("a subgraph has a node"),
        };
        let fusion = Fusion {
            body,
            nodes,
            inputs,
            outputs,
            boundary,
        };
        let find_buffer = |value: ValueId| match inputs
            .get(value.index())
            .or(fusion.find_output(value).filter(|_| value != boundary))
        {
            Some(&buffer) => Ok(buffer),
            None => Ok::<_, ShapeError>(BufferRef {
                buffer: BufferRef::CALLER_PROVIDED,
                layout: Layout::dense(&get_sizes(value)?),
                element: body.get_type(value).element,
            }),
        };
        let operands = node
            .inputs
            .iter()
            .map(|&input| find_buffer(input))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            fusion: Some(fusion),
            ..Self::new(
                &node.op,
                node.origin,
                operands,
                vec![find_buffer(node.output())?],
            )
        })
    }

    pub(super) fn make_check(&self, error: Option<KernelError>) -> Check {
        Check {
            op: self.op.name(),
            origin: self.origin,
            sizes: *self.inputs[0].layout.sizes(),
            error,
        }
    }

    /// The buffer whose memory order matters most for reading the first operand.
    pub(super) fn get_main_input(&self) -> &BufferRef {
        let operand = &self.inputs[0];
        let mut inputs = self.fusion.iter().flat_map(|fusion| fusion.inputs);
        inputs
            .find(|input| {
                input.layout.sizes() == operand.layout.sizes() && !input.layout.may_overlap()
            })
            .unwrap_or(operand)
    }

    /// The statements of a group of elementwise ops, if the op is part of one.
    pub(super) fn format_group(
        &self,
        generator: &Generator,
        position: &Position,
    ) -> Option<String> {
        Some(self.fusion?.format_nodes(generator, position))
    }

    /// Statements that return an element of the first operand, in its native type.
    pub(super) fn load_operand(&self, generator: &Generator, position: &Position) -> String {
        match self.fusion {
            Some(fusion) => format!(
                "{}return v{};",
                fusion.format_nodes(generator, position),
                fusion.boundary.index()
            ),
            None => format!("return {};", generator.load_at(&self.inputs[0], position)),
        }
    }

    /// Statements that take `value` as the element of the first result with a row-major index.
    pub(super) fn store_result(&self, generator: &Generator, index: &str, value: &str) -> String {
        let result = &self.outputs[0];
        let Some(fusion) = self.fusion else {
            return generator.store(result, index, value);
        };
        let position = &Position::flat(result.layout.sizes(), index);
        format!(
            "{{ {}{} }}",
            fusion.define_value(generator, position, fusion.boundary, value),
            fusion.format_nodes(generator, position)
        )
    }

    /// The buffer of the first result, if no op is fused after it.
    pub(super) fn get_direct_result(&self) -> Option<BufferRef> {
        self.fusion.map_or(Some(self.outputs[0]), |fusion| {
            fusion.nodes.is_empty().then(|| fusion.outputs[0])
        })
    }

    /// If the first op after it adds a contiguous vector to each row, that vector, and the operation with that sum as
    /// its result.
    pub(super) fn split_bias(&self) -> Option<(BufferRef, Self)> {
        let fusion = self.fusion?;
        let (first, nodes) = fusion.nodes.split_first()?;
        let bias = *fusion.inputs.get(
            first
                .inputs
                .iter()
                .find(|&&input| input != fusion.boundary)?
                .index(),
        )?;
        let columns = *self.outputs[0].layout.shape().last()?;
        let is_bias = first.op == Op::Binary(Add)
            && first.inputs.contains(&fusion.boundary)
            && bias.layout.is_contiguous()
            && bias.layout.len() == columns
            && bias.layout.shape().last() == Some(&columns);
        let is_product_used = fusion.find_output(fusion.boundary).is_some()
            || nodes
                .iter()
                .any(|node| node.inputs.contains(&fusion.boundary));
        (is_bias && !is_product_used).then(|| {
            (
                bias,
                Self {
                    fusion: Some(Fusion {
                        nodes,
                        boundary: first.output(),
                        ..fusion
                    }),
                    ..self.clone()
                },
            )
        })
    }
}

impl<'a> Fusion<'a> {
    fn find_output(&self, value: ValueId) -> Option<&'a BufferRef> {
        self.body
            .outputs
            .iter()
            .position(|&output| output == value)
            .map(|index| &self.outputs[index])
    }

    /// Rounds the value to its type, as a separate op would, and stores it if it is a result.
    fn define_value(
        &self,
        generator: &Generator,
        position: &Position,
        value: ValueId,
        expression: &str,
    ) -> String {
        let name = format!("v{}", value.index());
        let store = self
            .find_output(value)
            .map(|output| generator.store_at(output, position, &name));
        format!(
            "const auto {name} = widen(convert<{}>({expression})); {}\n",
            self.body.get_type(value).element,
            store.unwrap_or_default()
        )
    }

    fn format_nodes(&self, generator: &Generator, position: &Position) -> String {
        let mut text = String::new();
        // The loads come first, so that no store keeps them from being in flight together.
        for (index, input) in self.inputs.iter().enumerate() {
            if self
                .nodes
                .iter()
                .any(|node| node.inputs.iter().any(|value| value.index() == index))
            {
                text += &format!(
                    "const auto v{index} = {};\n",
                    generator.load_at(input, position)
                );
            }
        }
        for node in self.nodes {
            let operands = Vec::from_iter(
                node.inputs
                    .iter()
                    .map(|input| format!("v{}", input.index())),
            );
            let element = self.body.get_type(node.inputs[0]).element;
            let check = Check {
                op: node.op.name(),
                origin: node.origin,
                sizes: position.sizes,
                error: None,
            };
            text += &self.define_value(
                generator,
                position,
                node.output(),
                &format_op(generator, &node.op, element, &operands, check),
            );
        }
        text
    }
}
