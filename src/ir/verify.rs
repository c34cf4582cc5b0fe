//! Checks that a function is well formed.

use super::infer::infer_types;
use super::{Function, Node, Op, TensorType, evaluate_dims};

/// Checks the SSA order, the types and the guards of every node, for these values of the symbols.
///
/// # Panics
///
/// With the function's text, if a check fails.
pub(crate) fn verify(function: &Function, symbols: &[i64]) {
    for (index, node) in function.nodes().iter().enumerate() {
        if let Err(reason) = verify_node(function, node, symbols) {
            panic!(
                "invalid IR: node {index} ({}) {reason}, for the symbols {symbols:?}\n{function}",
                node.op.name()
            );
        }
    }
    assert!(
        function
            .outputs
            .iter()
            .all(|output| output.index() < function.value_count()),
        "invalid IR: an output is undefined\n{function}"
    );
}

fn verify_node(function: &Function, node: &Node, symbols: &[i64]) -> Result<(), &'static str> {
    let check = |condition: bool, reason| condition.then_some(()).ok_or(reason);
    let is_equal = |left: &TensorType, right: &TensorType| {
        left.element == right.element
            && evaluate_dims(&left.dims, symbols) == evaluate_dims(&right.dims, symbols)
    };
    check(
        node.inputs.iter().all(|&input| input < node.output()),
        "reads a later value",
    )?;
    let inputs = Vec::from_iter(node.inputs.iter().map(|&input| function.get_type(input)));
    match &node.op {
        Op::Input(_) => return check(inputs.is_empty(), "has operands"),
        Op::Fusion(body) => {
            verify(body, symbols);
            for parameter in body.nodes() {
                if let Op::Input(index) = parameter.op {
                    check(
                        inputs.get(index).is_some_and(|input| {
                            is_equal(input, body.get_type(parameter.output()))
                        }),
                        "has an operand of another type than its subgraph takes",
                    )?;
                }
            }
        }
        _ => {}
    }
    let mut guards = vec![];
    let types = infer_types(&node.op, &inputs, &mut guards);
    check(
        guards.iter().all(|guard| guard.holds(symbols)),
        "has operands whose sizes do not fit",
    )?;
    check(
        types.len() == node.outputs().len()
            && types
                .iter()
                .zip(node.outputs())
                .all(|(ty, output)| is_equal(ty, function.get_type(output))),
        "has other result types than inference gives",
    )
}
