//! Functions in SSA form.

use super::{Op, TensorType};
use crate::shape::DimInfo;
use rustc_hash::FxHashSet;
use std::panic::Location;

/// One result of one node. Identifiers increase with the index of the node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ValueId(pub u32);

impl ValueId {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// What error messages say of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    /// The user's line. A node that a transform adds has that of the node that it derives from.
    pub location: &'static Location<'static>,
    /// The declared dims of the first operand, if they are known.
    pub dims: &'static [DimInfo],
}

impl From<&'static Location<'static>> for Origin {
    fn from(location: &'static Location<'static>) -> Self {
        Self {
            location,
            dims: &[],
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    pub inputs: Vec<ValueId>,
    pub origin: Origin,
    outputs: std::ops::Range<u32>,
}

impl Node {
    /// The first result.
    pub(crate) fn output(&self) -> ValueId {
        ValueId(self.outputs.start)
    }

    pub(crate) fn outputs(&self) -> impl ExactSizeIterator<Item = ValueId> + Clone + use<> {
        self.outputs.clone().map(ValueId)
    }
}

/// Each node reads only the results of earlier ones.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Function {
    nodes: Vec<Node>,
    /// The type of each value, and the index of the node that defines it.
    values: Vec<(TensorType, usize)>,
    pub outputs: Vec<ValueId>,
}

impl Function {
    pub(crate) fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub(crate) fn value_count(&self) -> usize {
        self.values.len()
    }

    pub(crate) fn get_type(&self, value: ValueId) -> &TensorType {
        &self.values[value.index()].0
    }

    pub(crate) fn get_node_index(&self, value: ValueId) -> usize {
        self.values[value.index()].1
    }

    pub(crate) fn get_definition(&self, value: ValueId) -> &Node {
        &self.nodes[self.get_node_index(value)]
    }

    /// Appends a node whose types are known.
    pub(crate) fn push(
        &mut self,
        op: Op,
        inputs: Vec<ValueId>,
        types: impl IntoIterator<Item = TensorType>,
        origin: Origin,
    ) -> &Node {
        let to_id = |len: usize| u32::try_from(len).expect("a function has fewer than 2^32 values");
        let first = to_id(self.values.len());
        let index = self.nodes.len();
        self.values.extend(types.into_iter().map(|ty| (ty, index)));
        let outputs = first..to_id(self.values.len());
        self.nodes.push(Node {
            op,
            inputs,
            origin,
            outputs,
        });
        &self.nodes[index]
    }

    /// Appends a node of `source`, with other operands of the same types.
    pub(crate) fn push_copy(&mut self, source: &Self, node: &Node, inputs: Vec<ValueId>) -> &Node {
        let types = node.outputs().map(|value| source.get_type(value).clone());
        self.push(node.op.clone(), inputs, types, node.origin)
    }

    /// The indices, in increasing order, of the nodes that `roots` reach through the operands that `follow` picks.
    pub(crate) fn find_reachable<'a>(
        &'a self,
        roots: &[ValueId],
        follow: &dyn Fn(&'a Node) -> &'a [ValueId],
    ) -> Vec<usize> {
        let mut visited = FxHashSet::default();
        let mut pending = roots.to_vec();
        while let Some(value) = pending.pop() {
            if visited.insert(self.get_node_index(value)) {
                pending.extend(follow(self.get_definition(value)));
            }
        }
        let mut indices = Vec::from_iter(visited);
        indices.sort_unstable();
        indices
    }

    /// For each value, the index of the last node that reads it. That of an output is `usize::MAX`.
    pub(crate) fn find_last_uses(&self) -> Vec<Option<usize>> {
        let mut last_uses = vec![None; self.values.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            node.inputs
                .iter()
                .for_each(|input| last_uses[input.index()] = Some(index));
        }
        self.outputs
            .iter()
            .for_each(|output| last_uses[output.index()] = Some(usize::MAX));
        last_uses
    }

    /// An estimate of its memory, without that of its constants.
    pub(crate) fn count_bytes(&self) -> usize {
        // The operands and the dims of a node take about as much as the node.
        2 * size_of_val(&self.nodes[..]) + size_of_val(&self.values[..])
    }
}
