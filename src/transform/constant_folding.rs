//! Computes the values that depend neither on an input nor on a symbol.

use super::rewrite::{ValueMap, copy_nodes, find_live_nodes};
use crate::error::ShapeError;
use crate::ir::{DimExpr, Function, Literal, Node, Op};

/// A folded result has at most this many elements, or else a few times as many as its operands store.
const MAX_SMALL_LEN: usize = 4096;

/// Runs a function that has no inputs.
pub(crate) type Evaluate<'a> = &'a dyn Fn(Function) -> Result<Vec<Literal>, ShapeError>;

pub(crate) fn fold_constants(
    source: Function,
    symbols: &[i64],
    evaluate: Evaluate,
) -> Result<Function, ShapeError> {
    let nodes = find_live_nodes(&source, &source.outputs);
    // For each constant value, the number of elements that it stores.
    let mut stored_lens = vec![None; source.value_count()];
    for node in &nodes {
        stored_lens[node.output().index()] = count_stored(&source, node, &stored_lens, symbols);
    }
    // The constants that anything else reads. A view of one stays a view.
    let mut is_needed = vec![false; source.value_count()];
    source
        .outputs
        .iter()
        .for_each(|output| is_needed[output.index()] = true);
    let mut folded = vec![];
    for node in nodes.iter().rev() {
        let value = node.output();
        match (stored_lens[value.index()], &node.op) {
            (Some(_), _) if !is_needed[value.index()] => {}
            (None, _) | (_, Op::View(_) | Op::Constant(_)) => node
                .inputs
                .iter()
                .for_each(|input| is_needed[input.index()] = true),
            _ => folded.push(value),
        }
    }
    if folded.is_empty() {
        return Ok(source);
    }
    let literals = evaluate(copy_nodes(
        &source,
        &find_live_nodes(&source, &folded),
        &folded,
    ))?;

    let mut target = Function::default();
    let mut map = ValueMap::new(&source);
    for (&value, literal) in folded.iter().zip(literals) {
        let origin = source.get_definition(value).origin;
        map.insert(
            [value],
            target
                .push(
                    Op::Constant(literal),
                    vec![],
                    [source.get_type(value).clone()],
                    origin,
                )
                .outputs(),
        );
    }
    for node in nodes {
        if map.get(node.output()).is_none() {
            map.copy_node(&source, node, &mut target);
        }
    }
    target.outputs = map.get_all(&source.outputs);
    Ok(target)
}

/// `None` unless the node is to be folded.
fn count_stored(
    function: &Function,
    node: &Node,
    stored_lens: &[Option<usize>],
    symbols: &[i64],
) -> Option<usize> {
    let operand_len = node.inputs.iter().try_fold(0usize, |sum, input| {
        Some(sum.saturating_add(stored_lens[input.index()]?))
    })?;
    if matches!(node.op, Op::Input(_))
        || node.outputs().len() > 1
        || node.op.specialize(symbols) != node.op
    {
        return None;
    }
    let DimExpr::Constant(len) = function.get_type(node.output()).count() else {
        return None;
    };
    match node.op {
        Op::Constant(_) => Some(len as usize),
        Op::View(_) => Some(operand_len),
        _ => Some(len as usize)
            .filter(|&len| len <= MAX_SMALL_LEN.max(operand_len.saturating_mul(4))),
    }
}
