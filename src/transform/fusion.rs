//! Gathers nodes into [`Op::Fusion`] subgraphs that each make one pass over memory.
//!
//! A subgraph has elementwise ops, and either the contraction whose epilogue they are, or a reduction or a
//! normalisation that consumes their result. A group stays open for more ops until another node reads one of its
//! results. Groups are emitted in the order in which they close, so none depends on a later one.

use super::rewrite::ValueMap;
use crate::ir::{DimExpr, Function, Node, Op, ValueId, ViewOp};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// An operand with fewer elements is in the cache, whatever its strides.
const MAX_CACHED_LEN: i64 = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Contraction,
    Elementwise,
    Reduction,
    Unfused,
    /// It computes nothing, and is emitted before its first use.
    Free,
}

/// Node indices, in order. Only the first can be a contraction, and only the last a reduction.
type Group = Vec<usize>;

struct Fuser<'a> {
    function: &'a Function,
    roles: Vec<Role>,
    max_elementwise_count: usize,
    /// Each is at the index of the node that last joined it.
    open_groups: Vec<Group>,
    /// For each node, its open group.
    owners: Vec<Option<usize>>,
    /// For each node, how many more consumers could join its group.
    consumer_counts: Vec<usize>,
    /// For each node, itself or the node that it is a view of.
    bases: Vec<usize>,
    closed_groups: Vec<Group>,
}

/// A group gets at most `max_elementwise_count` elementwise ops. If that is 0, each gets a subgraph to itself.
pub(crate) fn fuse(function: &Function, max_elementwise_count: usize) -> Function {
    let node_count = function.nodes().len();
    let mut fuser = Fuser {
        function,
        roles: function
            .nodes()
            .iter()
            .map(|node| get_role(function, node))
            .collect(),
        max_elementwise_count,
        open_groups: vec![vec![]; node_count],
        owners: vec![None; node_count],
        consumer_counts: vec![0; node_count],
        bases: (0..node_count).collect(),
        closed_groups: vec![],
    };
    for index in 0..node_count {
        for producer in fuser.find_fusible_producers(index).into_iter().flatten() {
            fuser.consumer_counts[producer] += 1;
        }
    }
    let mut closed_count = 0;
    for (index, node) in function.nodes().iter().enumerate() {
        // An update can be in place only if all that reads its targets has run.
        if node.op.is_update() {
            (std::mem::replace(&mut closed_count, index)..index)
                .for_each(|owner| fuser.close(owner));
        }
        match (&node.op, fuser.roles[index]) {
            (Op::View(_), _) => {
                fuser.bases[index] = fuser.bases[function.get_node_index(node.inputs[0])]
            }
            (_, Role::Free) => {}
            _ => fuser.add(index),
        }
    }
    (closed_count..node_count).for_each(|owner| fuser.close(owner));
    fuser.emit()
}

fn get_role(function: &Function, node: &Node) -> Role {
    let is_transposed = |&input: &ValueId| {
        let is_small = matches!(
            function.get_type(input).count(),
            DimExpr::Constant(..=MAX_CACHED_LEN)
        );
        matches!(&function.get_definition(input).op, Op::View(ViewOp::Permute(order)) if order.last().is_some_and(|&axis| axis + 1 != order.len()) && !is_small)
    };
    match &node.op {
        Op::Input(_) | Op::Constant(_) | Op::Size(..) | Op::View(_) => Role::Free,
        // An operand that is read across its memory order needs the tiles of a single op.
        op if op.is_elementwise() && !node.inputs.iter().any(is_transposed) => Role::Elementwise,
        Op::MatMul | Op::Conv { .. } => Role::Contraction,
        op if let Some(&x) = node.inputs.first()
            && op
                .get_reduced_axes()
                .or(op.get_normalized_axes(function.get_type(x).rank()))
                .is_some() =>
        {
            Role::Reduction
        }
        _ => Role::Unfused,
    }
}

impl Fuser<'_> {
    /// For each operand, its producer, if the node reads it element by element.
    fn find_fusible_producers(&self, index: usize) -> Vec<Option<usize>> {
        let node = &self.function.nodes()[index];
        let find_producer = |(position, &input): (usize, &ValueId)| {
            let is_fusible = match self.roles[index] {
                Role::Elementwise => self
                    .function
                    .get_type(node.output())
                    .has_shape_of(self.function.get_type(input)),
                role => role == Role::Reduction && position == 0,
            };
            (is_fusible && self.max_elementwise_count > 0)
                .then(|| self.function.get_node_index(input))
        };
        node.inputs.iter().enumerate().map(find_producer).collect()
    }

    fn take(&mut self, owner: usize) -> Group {
        let group = std::mem::take(&mut self.open_groups[owner]);
        group.iter().for_each(|&member| self.owners[member] = None);
        group
    }

    fn close(&mut self, owner: usize) {
        let group = self.take(owner);
        self.closed_groups
            .extend((!group.is_empty()).then_some(group));
    }

    fn add(&mut self, index: usize) {
        let role = self.roles[index];
        let producers = self.find_fusible_producers(index);
        for (&input, &producer) in self.function.nodes()[index].inputs.iter().zip(&producers) {
            let definition = self.function.get_node_index(input);
            let base = self.bases[definition];
            if producer.is_some() {
                self.consumer_counts[definition] -= 1;
            }
            if let Some(owner) = self.owners[base].filter(|_| producer != Some(base)) {
                self.close(owner);
            }
        }
        let mut group = Group::new();
        for producer in producers.into_iter().flatten() {
            let Some(other) = self.owners[producer].map(|owner| self.take(owner)) else {
                continue;
            };
            let count = |role| {
                group
                    .iter()
                    .chain(&other)
                    .filter(|&&member| self.roles[member] == role)
                    .count()
            };
            if count(Role::Elementwise) < self.max_elementwise_count
                && count(Role::Contraction) <= usize::from(role == Role::Elementwise)
            {
                group.extend(other);
            } else {
                self.closed_groups.push(other);
            }
        }
        group.sort_unstable_by_key(|&member| (self.roles[member] != Role::Contraction, member));
        group.push(index);
        if matches!(role, Role::Contraction | Role::Elementwise)
            && group.iter().any(|&member| self.consumer_counts[member] > 0)
        {
            group
                .iter()
                .for_each(|&member| self.owners[member] = Some(index));
            self.open_groups[index] = group;
        } else {
            self.closed_groups.push(group);
        }
    }

    fn emit(&self) -> Function {
        let source = self.function;
        let mut group_indices = vec![usize::MAX; source.nodes().len()];
        for (index, group) in self.closed_groups.iter().enumerate() {
            group
                .iter()
                .for_each(|&member| group_indices[member] = index);
        }
        // Whether each value is used outside the group that defines it.
        let mut escapes = vec![false; source.value_count()];
        source
            .outputs
            .iter()
            .for_each(|output| escapes[output.index()] = true);
        for (node, &group) in source.nodes().iter().zip(&group_indices) {
            for &input in &node.inputs {
                escapes[input.index()] |= group_indices[source.get_node_index(input)] != group;
            }
        }

        let mut target = Function::default();
        let mut map = ValueMap::new(source);
        for group in &self.closed_groups {
            let first = &source.nodes()[group[0]];
            if group.len() == 1 && self.roles[group[0]] != Role::Elementwise {
                emit_free_nodes(source, &first.inputs, &mut map, &mut target);
                map.copy_node(source, first, &mut target);
                continue;
            }
            let outputs = Vec::from_iter(
                group
                    .iter()
                    .map(|&member| source.nodes()[member].output())
                    .filter(|value| escapes[value.index()]),
            );
            let (body, inputs) = outline(source, group, &outputs);
            emit_free_nodes(source, &inputs, &mut map, &mut target);
            let types = outputs.iter().map(|&value| source.get_type(value).clone());
            let results = target
                .push(
                    Op::Fusion(Arc::new(body)),
                    map.get_all(&inputs),
                    types,
                    first.origin,
                )
                .outputs();
            map.insert(outputs, results);
        }
        emit_free_nodes(source, &source.outputs, &mut map, &mut target);
        target.outputs = map.get_all(&source.outputs);
        target
    }
}

/// Copies the views, inputs and constants behind `values` that are not copied yet.
fn emit_free_nodes(
    source: &Function,
    values: &[ValueId],
    map: &mut ValueMap,
    target: &mut Function,
) {
    for &value in values {
        let chain = std::iter::successors(Some(value), |&value| {
            source.get_definition(value).inputs.first().copied()
        });
        let missing = Vec::from_iter(chain.take_while(|&value| map.get(value).is_none()));
        for &value in missing.iter().rev() {
            map.copy_node(source, source.get_definition(value), target);
        }
    }
}

/// Returns a function whose nodes are first its inputs and then the group's, and the values that it takes.
fn outline(source: &Function, group: &[usize], outputs: &[ValueId]) -> (Function, Vec<ValueId>) {
    let members = group.iter().map(|&member| &source.nodes()[member]);
    let mut body = Function::default();
    let mut inputs = vec![];
    let mut map = FxHashMap::default();
    for node in members.clone() {
        for &input in node
            .inputs
            .iter()
            .filter(|&&input| !group.contains(&source.get_node_index(input)))
        {
            map.entry(input).or_insert_with(|| {
                inputs.push(input);
                body.push(
                    Op::Input(inputs.len() - 1),
                    vec![],
                    [source.get_type(input).clone()],
                    node.origin,
                )
                .output()
            });
        }
    }
    for node in members {
        let copy = body.push_copy(
            source,
            node,
            node.inputs.iter().map(|input| map[input]).collect(),
        );
        map.insert(node.output(), copy.output());
    }
    body.outputs = outputs.iter().map(|output| map[output]).collect();
    (body, inputs)
}
