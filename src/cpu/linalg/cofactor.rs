//! The derivatives of the determinant, of any order and at any rank.
//!
//! With `P A Q = L D U` and unit triangular `L` and `U`, `det(A + V)` is `±det(D + W)` for
//! `W = inv(L) P V Q inv(U)`. At the diagonal `D`, a derivative is a sum of products of pivots, so
//! nothing divides by a pivot that may be zero.

use super::dense::{
    BLOCKED_ORDER, Reader, Writer, all_finite, read_row_major, transpose, write_row_major,
};
use super::determinant::Determinant;
use super::equilibration::Equilibration;
use super::kernels::{for_each_matrix, get_column_count, has_fast_path, load_rhs};
use super::lu::{Lu, Pivoting};
use super::scaling::{get_exponent, get_max_exponent, scale};
use super::small;
use crate::cpu::error::KernelError;
use crate::cpu::kernel::Kernel;
use crate::cpu::mode::Mode;
use crate::cpu::output::{OnHeap, Output};
use crate::element::Float;
use crate::element::math::BASELINE_FMA;
use crate::storage::Strided;
use crate::storage::pool::allocate_filled;

/// The operands are matrices `a`, one factor for each, and any number of directions with the sizes
/// of `a`. The result is the factor times the cofactor matrix of `a`, differentiated once along
/// each direction. The factor is an operand because the cofactors alone may overflow.
#[derive(Clone, Copy, Debug)]
pub struct Cofactor;

impl<T: Float> Kernel<T> for Cofactor {
    type Out = T;

    fn run<'o, M: Mode>(
        self,
        out: Output<'o, T>,
        values: &[Strided<T>],
        _: &[Strided<T>],
    ) -> Result<&'o mut [T], KernelError> {
        let n = get_column_count(values[0]);
        let directions: Vec<_> = values[2..].iter().map(|&x| OnHeap::to_vec(x)).collect();
        let written = M::contiguous(values[0], |matrices| {
            M::contiguous(values[1], |factors| {
                for_each_matrix::<T, M>(out, [n * n, n], |index, out, scratch| {
                    let range = index * n * n..(index + 1) * n * n;
                    let a = &matrices[range.clone()];
                    let factor: f64 = factors[index].cast();
                    if factor == 0.0
                        || directions.is_empty() && compute_from_inverse(a, n, factor, out, scratch)
                    {
                        return true;
                    }
                    let readers: Vec<_> = directions
                        .iter()
                        .map(|direction| read_row_major(&direction[range.clone()], n))
                        .collect();
                    let readers: Vec<_> = readers.iter().map(|reader| reader as Reader).collect();
                    let out = &mut write_row_major(out, n);
                    compute_in_f64(&read_row_major(a, n), n, factor, &readers, out);
                    true
                })
            })
        });
        Ok(written.expect("every matrix has cofactors"))
    }
}

/// The fast path for a small regular matrix, whose cofactors are `det(a) * inv(a')`.
fn compute_from_inverse<T: Float>(
    a: &[T],
    n: usize,
    factor: f64,
    out: &mut [T],
    [matrix, vector]: [&mut [T]; 2],
) -> bool {
    if !has_fast_path::<T>() || n >= BLOCKED_ORDER {
        return false;
    }
    transpose(matrix, a, n);
    load_rhs(out, None, n);
    let Some(is_odd) = small::solve::<T, BASELINE_FMA>(matrix, vector, n, out, n) else {
        return false;
    };
    let factor = T::from_f64(small::get_determinant(matrix, n, is_odd).get_scaled(factor, 0));
    out.iter_mut().for_each(|x| *x = *x * factor);
    factor.is_normal()
}

#[inline(never)]
fn compute_in_f64(a: Reader, n: usize, factor: f64, directions: &[Reader], out: Writer) {
    // Smaller pivots need complete pivoting, which keeps the elements of `U` at most 1.
    const MIN_PARTIAL_PIVOT: f64 = 1.0 / 1024.0;
    let mut store = |get_element: Reader| {
        (0..n).for_each(|i| (0..n).for_each(|j| out(i, j, get_element(i, j))));
    };
    let Some(leading_count) = n.checked_sub(directions.len() + 1) else {
        return store(&|_, _| 0.0);
    };
    let [mut matrix, mut factors] = [(); 2].map(|()| allocate_filled(0.0, n * n));
    let scales = Equilibration::apply(a, n, &mut matrix);
    if !all_finite(&matrix) {
        return store(&|_, _| f64::NAN);
    }
    let mut lu = Lu::new(&matrix, &mut factors, n);
    if !(lu.get_pivots().all(|x| x.abs() > MIN_PARTIAL_PIVOT) && lu.has_bounded_growth(&matrix)) {
        lu.factor(&matrix, Pivoting::Complete);
    }
    let pivots: Vec<f64> = lu.get_pivots().collect();
    if pivots[..leading_count].contains(&0.0) {
        return store(&|_, _| 0.0);
    }
    lu.normalize_upper();

    let mut exponent = scales.sum_exponents();
    let mut transform = |direction: &Reader| {
        let shift = get_max_exponent((0..n * n).map(|index| {
            let i = index % n;
            let j = index / n;
            Some(get_exponent(direction(i, j))? - scales.get_exponent(i, j))
        }));
        exponent += shift;
        for (index, x) in matrix.iter_mut().enumerate() {
            let i = index % n;
            let j = index / n;
            *x = scale(direction(i, j), -scales.get_exponent(i, j) - shift);
        }
        let mut transformed = allocate_filled(0.0, n * n);
        lu.solve_lower(&mut matrix, false);
        transpose(&mut transformed, &matrix, n);
        lu.solve_upper(&mut transformed, true);
        transformed
    };
    let directions: Vec<_> = directions.iter().map(&mut transform).collect();

    let mut derivative = allocate_filled(0.0, n * n);
    differentiate_diagonal(&pivots, &directions, &mut derivative);
    lu.solve_upper(&mut derivative, false);
    transpose(&mut matrix, &derivative, n);
    lu.solve_lower(&mut matrix, true);
    let mut product = Determinant::new(lu.is_odd(), pivots[..leading_count].iter().copied());
    product.multiply(factor);
    store(&|i, j| product.get_scaled(matrix[j * n + i], exponent - scales.get_exponent(i, j)));
}

/// Adds the derivative of the cofactors of `diag(pivots)` along the `directions` to `derivative`,
/// divided by the product of all but the last `directions.len() + 1` pivots. All are row-major.
///
/// In the Leibniz formula, each direction and the result replace the pivot of one row. The columns
/// that they take are a permutation of those rows.
fn differentiate_diagonal(pivots: &[f64], directions: &[Vec<f64>], derivative: &mut [f64]) {
    let n = pivots.len();
    let order = directions.len() + 1;
    let mut permutations = Vec::new();
    visit_tuples(&mut Vec::new(), order, order, &mut |permutation| {
        let inversion_count: usize = (0..order)
            .map(|k| {
                permutation[..k]
                    .iter()
                    .filter(|&&x| x > permutation[k])
                    .count()
            })
            .sum();
        let sign = if inversion_count.is_multiple_of(2) {
            1.0
        } else {
            -1.0
        };
        permutations.push((permutation.to_vec(), sign));
    });
    visit_tuples(&mut Vec::new(), order, n, &mut |rows| {
        let numerators = (n - order..n).filter(|row| !rows.contains(row));
        let denominators = rows.iter().filter(|&&row| row < n - order);
        let ratios = numerators
            .zip(denominators)
            .map(|(i, &j)| pivots[i] / pivots[j]);
        let weight: f64 = ratios.product();
        for (permutation, sign) in &permutations {
            let get_index = |k: usize| rows[k] * n + rows[permutation[k]];
            let term: f64 = (1..order)
                .map(|k| directions[k - 1][get_index(k)])
                .product();
            derivative[get_index(0)] += sign * weight * term;
        }
    });
}

/// Calls `visit` with each extension of `prefix` to `len` distinct indices below `bound`.
fn visit_tuples(
    prefix: &mut Vec<usize>,
    len: usize,
    bound: usize,
    visit: &mut dyn FnMut(&[usize]),
) {
    if prefix.len() == len {
        return visit(prefix);
    }
    for index in 0..bound {
        if !prefix.contains(&index) {
            prefix.push(index);
            visit_tuples(prefix, len, bound, visit);
            prefix.pop();
        }
    }
}
