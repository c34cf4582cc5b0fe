//! The rules of products and of linear algebra.

use super::step::Step;
use crate::element::DType;
use crate::ir::{CompositeOp, DimExpr, Op, Var, ViewOp};
use crate::layout::{AxisSet, Einsum, MAX_RANK, Sizes, Term};
use crate::storage::cache::lock;
use rustc_hash::FxHashMap;
use std::sync::{LazyLock, Mutex};

/// Both operands and the gradient, with any vector as a matrix.
fn get_matrices<'a>(step: &Step<'_, 'a>) -> [Var<'a>; 3] {
    let [mut left, mut right] = [0, 1].map(|index| step.input(index));
    let mut dims = step.gradient.dims().to_vec();
    if right.rank() == 1 {
        right = right.reshape(&[right.dim(0), DimExpr::ONE]);
        dims.push(DimExpr::ONE);
    }
    if left.rank() == 1 {
        left = left.reshape(&[DimExpr::ONE, left.dim(0)]);
        dims.insert(dims.len() - 1, DimExpr::ONE);
    }
    [left, right, step.gradient.reshape(&dims)]
}

/// Gives an input the gradient of the `matrices` that stood for it.
fn accumulate_matrices<'a>(
    step: &mut Step<'_, 'a>,
    index: usize,
    matrices: Var<'a>,
    get_gradient: &dyn Fn() -> Var<'a>,
) {
    let input = step.get_operand(index);
    step.accumulate(index, || {
        let gradient = get_gradient().sum_to(&matrices.dims());
        if input.rank() == 1 {
            gradient.reshape(&input.dims())
        } else {
            gradient
        }
    });
}

pub(super) fn differentiate_matmul<'a>(step: &mut Step<'_, 'a>) {
    let [left, right, g] = get_matrices(step);
    // The gradient of a transposed weight should lie in memory as the weight does.
    let is_transposed = matches!(step.get_operand(1).get_definition().op, Op::View(ViewOp::Permute(order)) if order.last() != Some(&(right.rank() - 1)));
    accumulate_matrices(step, 1, right, &|| {
        let merge_batch = |x: Var<'a>| {
            if right.rank() == 2 {
                x.reshape(&[
                    DimExpr::product(&x.dims()[..x.rank() - 1]),
                    x.dim_from_end(1),
                ])
            } else {
                x
            }
        };
        match is_transposed {
            true => merge_batch(g)
                .transpose()
                .matmul(merge_batch(left))
                .transpose(),
            false => merge_batch(left).transpose().matmul(merge_batch(g)),
        }
    });
    accumulate_matrices(step, 0, left, &|| g.matmul(right.transpose()));
}

pub(super) fn differentiate_cross(step: &mut Step) {
    let [left, right, g] = [step.input(0), step.input(1), step.gradient];
    step.accumulate(0, || right.apply(CompositeOp::Cross, &[g]));
    step.accumulate(1, || g.apply(CompositeOp::Cross, &[left]));
}

/// An equation lives as long as the program, which has only so many.
fn intern_equation(inputs: Vec<Sizes>, output: Sizes) -> Einsum {
    type Terms = (Vec<Sizes>, Sizes);
    static EQUATIONS: LazyLock<Mutex<FxHashMap<Terms, Einsum>>> = LazyLock::new(Mutex::default);
    let make_term = |indices: &Sizes| Term {
        indices: Vec::from_iter(indices.iter().map(|&index| index as u8)).leak(),
        ellipsis: None,
    };
    *lock(&EQUATIONS)
        .entry((inputs, output))
        .or_insert_with_key(|(inputs, output)| Einsum {
            inputs: Vec::from_iter(inputs.iter().map(make_term)).leak(),
            output: make_term(output),
        })
}

/// An operand's gradient is the same sum, with the operand and the result exchanged.
pub(super) fn differentiate_einsum(step: &mut Step, equation: Einsum) {
    let inputs = step.inputs();
    let terms = Vec::from_iter(
        equation
            .inputs
            .iter()
            .zip(&inputs)
            .map(|(term, input)| term.of_axes(input.rank())),
    );
    for (index, input) in inputs.iter().enumerate() {
        let dims = input.dims();
        let mut operands = inputs.clone();
        let mut operand_terms = terms.clone();
        operands[index] = step.gradient;
        operand_terms[index] = equation.output.of_axes(step.gradient.rank());
        // The sum has one axis for each distinct index of the operand. An axis that was broadcast is summed over.
        let mut output_term = Sizes::SCALAR;
        let mut output_dims = vec![];
        let mut sets = [AxisSet::NONE; MAX_RANK];
        for axis in (0..dims.len()).filter(|&axis| !dims[axis].is_one()) {
            let position = output_term
                .iter()
                .position(|&known| known == terms[index][axis])
                .unwrap_or_else(|| {
                    output_term.push(terms[index][axis]);
                    output_dims.push(dims[axis].clone());
                    output_dims.len() - 1
                });
            sets[position] = sets[position].with(axis);
        }
        let sum = input
            .emit(
                Op::Einsum(intern_equation(operand_terms, output_term)),
                &operands,
            )
            .broadcast_to(&output_dims);
        if sets.iter().all(|set| set.len() < 2) {
            step.accumulate(index, || sum.reshape(&dims));
        } else {
            step.update_total(index, &|total| {
                total.apply(
                    CompositeOp::AddToView(ViewOp::Diagonals {
                        sets,
                        rank: output_dims.len(),
                    }),
                    &[sum],
                )
            });
        }
    }
}

pub(super) fn differentiate_inverse(step: &mut Step) {
    let inverse = step.output().transpose();
    let g = step.gradient;
    step.accumulate(0, || -inverse.matmul(g).matmul(inverse));
}

pub(super) fn differentiate_solve(step: &mut Step) {
    let [matrices, sides, g] = get_matrices(step);
    let solution = step.output().reshape(&g.dims());
    let factor = if step.requires_gradient(0) {
        choose_solve_factor(matrices, solution, g)
    } else {
        g.make_scalar(1.0)
    };
    let scaled = matrices.transpose().apply(Op::Solve, &[g * factor]);
    accumulate_matrices(step, 0, matrices, &|| {
        -scaled.matmul((solution / factor).transpose())
    });
    accumulate_matrices(step, 1, sides, &|| scaled / factor);
}

/// The gradient of the right sides is about `g / matrices`. It may overflow or underflow where its product
/// with the solution does not. This returns a constant factor for each column that prevents that,
/// which is 1 while that quotient is between `1 / LIMIT` and `LIMIT`.
fn choose_solve_factor<'a>(matrices: Var<'a>, solution: Var<'a>, g: Var<'a>) -> Var<'a> {
    const LIMIT: f64 = (1u64 << 60) as f64;
    let rows = AxisSet::NONE.with(g.rank() - 2);
    let smallest = if g.dtype() == DType::F64 {
        f64::MIN_POSITIVE
    } else {
        f32::MIN_POSITIVE.into()
    };
    let matrix_max = get_constant_max_abs(matrices, matrices.last_axes(2));
    let gradient_max = get_constant_max_abs(g, rows).maximum(smallest);
    let upper_bound = (matrix_max * LIMIT / gradient_max).maximum(smallest);
    let lower_bound =
        (matrix_max * (1.0 / LIMIT) / gradient_max).minimum(get_constant_max_abs(solution, rows));
    lower_bound.maximum(1.0).minimum(upper_bound)
}

fn get_constant_max_abs(x: Var, axes: AxisSet) -> Var {
    x.detach().abs().max(axes)
}

pub(super) fn differentiate_det(step: &mut Step) {
    let matrices = step.input(0);
    let factors = step
        .gradient
        .reshape(&matrices.keep_dims(matrices.last_axes(2)));
    step.accumulate(0, || matrices.apply(Op::Cofactor, &[factors]));
}

/// A derivative of the determinant is symmetric in its directions, and the gradient is one more.
pub(super) fn differentiate_cofactor(step: &mut Step) {
    let inputs = step.inputs();
    let g = step.gradient;
    let replace_input = |index: usize, operand| {
        let mut operands = inputs.clone();
        operands[index] = operand;
        g.emit(Op::Cofactor, &operands)
    };
    step.accumulate(0, || g.emit(Op::Cofactor, &[&inputs[..], &[g]].concat()));
    step.accumulate(1, || {
        replace_input(1, g.make_full(&inputs[1].dims(), 1.0)) * g
    });
    (2..inputs.len()).for_each(|index| step.accumulate(index, || replace_input(index, g)));
}

/// The op reads only the lower triangle, so the gradient has only that.
pub(super) fn differentiate_cholesky(step: &mut Step) {
    let upper = step.output().transpose();
    // The scales of the rows cancel in the solve, and could overflow or underflow the product.
    let normalized = upper / get_constant_max_abs(upper, upper.last_axes(1));
    let product = normalized.matmul(step.gradient.tril(0)) * 0.5;
    let left = normalized.apply(Op::Solve, &[product.tril(0) + product.tril(-1)]);
    let both = upper.apply(Op::Solve, &[left.transpose()]);
    step.accumulate(0, || both.tril(0) + both.transpose().tril(-1));
}
