//! Turns each einsum into sums and batched products, from left to right.

use super::{Result, make_error};
use crate::ir::{Builder, DimExpr, Function, Op, Var, ViewOp};
use crate::layout::{AxisSet, Einsum, MAX_RANK};
use crate::transform::rewrite::rewrite;

/// An operand or a partial result, with the einsum index of each axis.
struct Factor<'a> {
    value: Var<'a>,
    indices: Vec<usize>,
}

pub(super) fn expand_einsums(function: &Function, builder: &Builder) -> Result<Function> {
    let mut outcome = Ok(());
    let expanded = rewrite(function, builder, &mut |node, inputs| {
        let Op::Einsum(equation) = node.op else {
            return None;
        };
        let dims = &function.get_type(node.output()).dims;
        let result = expand(equation, inputs, dims.len());
        if result.is_none() {
            outcome = Err(make_error(format_args!(
                "einsum at {} has a partial result with more than {MAX_RANK} axes; reorder its operands",
                node.origin.location
            )));
        }
        Some(vec![
            result?
                .reshape(dims)
                .cast(inputs[0].dtype())
                .contiguous()
                .id,
        ])
    });
    outcome.map(|()| expanded)
}

fn expand<'a>(equation: Einsum, inputs: &[Var<'a>], rank: usize) -> Option<Var<'a>> {
    let output = equation.output.of_axes(rank);
    let mut factors = Vec::from_iter(equation.inputs.iter().zip(inputs).rev().map(
        |(term, &input)| {
            // One product accumulates in `f32` by itself. More would round in between.
            let value = if inputs.len() == 2 {
                input
            } else {
                input.to_native()
            };
            Factor {
                value,
                indices: term.of_axes(input.rank()).to_vec(),
            }
            .take_diagonals()
        },
    ));
    let mut result = factors.pop().expect("an einsum has an operand");
    while let Some(next) = factors.pop() {
        let is_needed = |index: usize| {
            output.contains(&index) || factors.iter().any(|factor| factor.has(index))
        };
        let left = result.sum_unless(&|index| is_needed(index) || next.has(index));
        let right = next.sum_unless(&|index| is_needed(index) || left.has(index));
        result = left.contract(&right, &is_needed)?;
    }
    Some(
        result
            .sum_unless(&|index| output.contains(&index))
            .arrange(&output),
    )
}

impl<'a> Factor<'a> {
    fn has(&self, index: usize) -> bool {
        self.indices.contains(&index)
    }

    fn filter_indices(&self, predicate: impl Fn(usize) -> bool) -> Vec<usize> {
        Vec::from_iter(
            self.indices
                .iter()
                .copied()
                .filter(|&index| predicate(index)),
        )
    }

    /// A view with one axis for each of `order`: a diagonal for an index that repeats, and size 1 for one that is absent.
    fn arrange(&self, order: &[usize]) -> Var<'a> {
        let mut sets = [AxisSet::NONE; MAX_RANK];
        for (axis, index) in self
            .indices
            .iter()
            .enumerate()
            .filter(|&(axis, _)| !self.value.dim(axis).is_one())
        {
            let position = order
                .iter()
                .position(|other| other == index)
                .expect("the order has every index");
            sets[position] = sets[position].with(axis);
        }
        self.value.apply(
            ViewOp::Diagonals {
                sets,
                rank: order.len(),
            },
            &[],
        )
    }

    /// Each index remains once, unless it is only broadcast.
    fn take_diagonals(self) -> Self {
        let mut indices = vec![];
        for (axis, &index) in self.indices.iter().enumerate() {
            if !self.value.dim(axis).is_one() && !indices.contains(&index) {
                indices.push(index);
            }
        }
        Self {
            value: self.arrange(&indices),
            indices,
        }
    }

    fn get_dims(&self, indices: &[usize]) -> Vec<DimExpr> {
        self.arrange(
            &[
                indices,
                &self.filter_indices(|index| !indices.contains(&index)),
            ]
            .concat(),
        )
        .dims()[..indices.len()]
            .to_vec()
    }

    fn sum_unless(&self, is_kept: &dyn Fn(usize) -> bool) -> Self {
        let indices = self.filter_indices(is_kept);
        let axes = (0..self.indices.len())
            .filter(|&axis| !is_kept(self.indices[axis]))
            .fold(AxisSet::NONE, AxisSet::with);
        let value = match axes.len() {
            0 => self.value,
            _ => self
                .value
                .sum(axes)
                .cast(self.value.dtype())
                .reshape(&self.get_dims(&indices)),
        };
        Self { value, indices }
    }

    fn contract(&self, right: &Self, is_needed: &dyn Fn(usize) -> bool) -> Option<Self> {
        let batch = self.filter_indices(|index| right.has(index) && is_needed(index));
        let depth = self.filter_indices(|index| right.has(index) && !is_needed(index));
        let rows = self.filter_indices(|index| !right.has(index));
        let columns = right.filter_indices(|index| !self.has(index));
        let indices = [&batch[..], &rows, &columns].concat();
        (indices.len() <= MAX_RANK).then(|| {
            let to_matrices = |factor: &Self, groups: [&[usize]; 3]| {
                factor
                    .arrange(&groups.concat())
                    .reshape(&groups.map(|group| DimExpr::product(&factor.get_dims(group))))
            };
            let product = to_matrices(self, [&batch, &rows, &depth])
                .matmul(to_matrices(right, [&batch, &depth, &columns]));
            let dims = [
                self.get_dims(&batch),
                self.get_dims(&rows),
                right.get_dims(&columns),
            ]
            .concat();
            Self {
                value: product.reshape(&dims),
                indices,
            }
        })
    }
}
