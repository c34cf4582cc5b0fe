//! `einsum!`, and the run-time side of its checks.

use super::checks::{Checked, or_fail};
use super::operand::OperandRef;
use super::tensor::Tensor;
use crate::backend::Backend;
use crate::element::Number;
use crate::error::shape_error;
use crate::layout::{Einsum, Sizes};
use crate::shape::{DimInfo, NamedSizes, Shape};

/// Einstein summation over one or more tensors, with the shapes checked.
///
/// A letter must have the same dim wherever it occurs. One that is repeated in an operand takes the
/// diagonal, and one that is not in the result is summed over. `...` stands for any further axes,
/// which broadcast. Without `->`, the result has the letters that occur once, in alphabetical
/// order.
///
/// It multiplies two operands at a time with `matmul`, the smallest result first.
///
/// ```
/// # use shapewise::prelude::*;
/// let a = tensor![[1, 2], [3, 4]];
/// assert_eq!(einsum!("ij,jk->ik", a, a), a.matmul(&a));
/// assert_eq!(einsum!("...ii->...i", a), [1, 4]);
/// assert_eq!(einsum!("i,ij,j", tensor![1, 0], a, tensor![0, 1]).item(), 2);
/// ```
///
/// # Panics
///
/// If a letter has different run-time sizes.
#[macro_export]
macro_rules! einsum {
    ($($input:tt)*) => { $crate::__private::einsum!($crate $($input)*) };
}

impl<S: Shape, T: Number, B: Backend> Tensor<S, T, B> {
    #[doc(hidden)]
    #[inline(always)]
    pub fn __as_operand(&self) -> OperandRef<'_, T, B> {
        self.as_operand()
    }

    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    pub fn __einsum<O: Shape, const N: usize>(
        &self,
        equation: Einsum,
        operands: [OperandRef<T, B>; N],
    ) -> Tensor<O, T, B> {
        let sizes = &or_fail!(infer_sizes(
            equation,
            &operands.map(|operand| operand.named),
            O::DIMS
        ));
        self.apply_kernel::<O, T, _>(
            "einsum",
            equation,
            (&operands.map(|operand| operand.data), &[]),
            sizes,
        )
        .inherit_factors(&operands.map(|operand| operand.factor_source()))
    }
}

fn infer_sizes(equation: Einsum, operands: &[NamedSizes], result: &[DimInfo]) -> Checked {
    let axes = equation.inputs.iter().zip(operands).flat_map(|(term, x)| {
        let indices = term.of_axes(x.sizes.rank());
        (0..x.sizes.rank())
            .filter(|&axis| !x.broadcastable_axes().has(axis))
            .map(move |axis| (indices[axis], x, axis))
    });
    for (index, x, axis) in axes.clone() {
        if let Some((_, other, _)) = axes.clone().find(|&(other_index, other, other_axis)| {
            other_index == index && other.sizes[other_axis] != x.sizes[axis]
        }) {
            return shape_error!("einsum: {x} and {other} differ on {}", x.axis(axis));
        }
    }
    let extents = equation.extents(operands.iter().map(|x| x.sizes));
    let sizes = Sizes::collect(
        equation
            .output
            .of_axes(result.len())
            .iter()
            .map(|&index| extents[index]),
    );
    assert!(
        DimInfo::matches_sizes(result, &sizes),
        "einsum: the result sizes {sizes:?} do not match the shape that the macro inferred"
    );
    Sizes::checked("einsum", &sizes)
}
