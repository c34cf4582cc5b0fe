//! The passes that prepare a function for a GPU.

use super::einsum::expand_einsums;
use super::{Result, codegen, make_error};
use crate::element::DType;
use crate::ir::{Function, Op};
use crate::runtime::executable::PassRunner;

/// It keeps a kernel's pointers well within the 4 KiB of its parameters.
const MAX_FUSED_OPS: usize = 64;

pub(in crate::runtime) fn lower(function: Function, passes: &PassRunner) -> Result<Function> {
    check_element_types(&function)?;
    // Constants are folded on the CPU, which lacks the kernels for some decompositions of integer ops.
    let mut function = passes.fold_constants(passes.eliminate_common_subexpressions(function))?;
    function = passes.verify(expand_einsums(&function, passes.builder)?);
    function = passes.decompose(function, &|function, node| match &node.op {
        Op::Composite(op) => {
            !codegen::has_kernel(op) || passes.forces_decomposition(function, node)
        }
        _ => false,
    });
    Ok(passes.fuse(
        &passes.eliminate_common_subexpressions(function),
        MAX_FUSED_OPS,
    ))
}

fn check_element_types(function: &Function) -> Result<()> {
    for node in function
        .nodes()
        .iter()
        .filter(|node| !matches!(node.op, Op::Input(_) | Op::Constant(_)))
    {
        let mut elements = node
            .inputs
            .iter()
            .copied()
            .chain(node.outputs())
            .map(|value| function.get_type(value).element);
        if let Some(element) = elements.find(|element| {
            matches!(
                element.dtype,
                None | Some(DType::Complex32 | DType::Complex64)
            )
        }) {
            return Err(make_error(format_args!(
                "{} at {} has {element} elements, but the GPU computes only with real numbers and bool",
                node.op.name(),
                node.origin.location
            )));
        }
    }
    Ok(())
}
