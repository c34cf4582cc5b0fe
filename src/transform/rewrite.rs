//! The loop that most transforms share: copy a function node by node, and drop its dead code.

use crate::ir::{Builder, Function, Node, ValueId, Var};

/// Where each value of a source function is in a new one.
pub(crate) struct ValueMap(Vec<Option<ValueId>>);

impl ValueMap {
    pub(crate) fn new(source: &Function) -> Self {
        Self(vec![None; source.value_count()])
    }

    pub(crate) fn get(&self, value: ValueId) -> Option<ValueId> {
        self.0[value.index()]
    }

    pub(crate) fn get_all(&self, values: &[ValueId]) -> Vec<ValueId> {
        values
            .iter()
            .map(|&value| self.get(value).expect("a value is copied before its uses"))
            .collect()
    }

    pub(crate) fn insert(
        &mut self,
        values: impl IntoIterator<Item = ValueId>,
        copies: impl IntoIterator<Item = ValueId>,
    ) {
        values
            .into_iter()
            .zip(copies)
            .for_each(|(value, copy)| self.0[value.index()] = Some(copy));
    }

    /// Copies a node whose operands are mapped already.
    pub(crate) fn copy_node(&mut self, source: &Function, node: &Node, target: &mut Function) {
        let copies = target
            .push_copy(source, node, self.get_all(&node.inputs))
            .outputs();
        self.insert(node.outputs(), copies);
    }
}

/// The nodes that `roots` depend on, in order.
pub(crate) fn find_live_nodes<'a>(function: &'a Function, roots: &[ValueId]) -> Vec<&'a Node> {
    let mut is_live = vec![false; function.value_count()];
    roots.iter().for_each(|root| is_live[root.index()] = true);
    let mut nodes = vec![];
    for node in function.nodes().iter().rev() {
        if node.outputs().any(|output| is_live[output.index()]) {
            node.inputs
                .iter()
                .for_each(|input| is_live[input.index()] = true);
            nodes.push(node);
        }
    }
    nodes.reverse();
    nodes
}

/// A function with these nodes of `source`, in this order.
pub(crate) fn copy_nodes(source: &Function, nodes: &[&Node], outputs: &[ValueId]) -> Function {
    let mut target = Function::default();
    let mut map = ValueMap::new(source);
    nodes
        .iter()
        .for_each(|node| map.copy_node(source, node, &mut target));
    target.outputs = map.get_all(outputs);
    target
}

/// Gets a node of the source and its operands in the new function. It returns values to use in place of the
/// node's results, or `None` to copy the node.
pub(crate) type Replace<'r, 'a> = &'r mut dyn FnMut(&Node, &[Var<'a>]) -> Option<Vec<ValueId>>;

/// Rebuilds the live nodes of `source` in `builder`, which must be empty, and which keeps any new guards.
pub(crate) fn rewrite<'a>(
    source: &Function,
    builder: &'a Builder,
    replace: Replace<'_, 'a>,
) -> Function {
    let mut map = ValueMap::new(source);
    let mut operands = vec![];
    for node in find_live_nodes(source, &source.outputs) {
        let inputs = map.get_all(&node.inputs);
        operands.clear();
        operands.extend(inputs.iter().map(|&id| Var {
            builder,
            id,
            location: node.origin.location,
        }));
        match replace(node, &operands) {
            Some(results) => map.insert(node.outputs(), results),
            None => map.insert(
                node.outputs(),
                builder
                    .lock()
                    .function
                    .push_copy(source, node, inputs)
                    .outputs(),
            ),
        }
    }
    let mut function = std::mem::take(&mut builder.lock().function);
    function.outputs = map.get_all(&source.outputs);
    function
}
