//! Solve, determinant and Cholesky for any matrix: equilibrated, and in `f64`.
//!
//! Only the thin entry points are generic. `epsilon` is the relative precision of the original
//! elements, which decides whether the matrix is singular.

use super::cholesky;
use super::condition::Conditioning;
use super::dense::{
    Reader, SmallVec, Triangular, Writer, all_finite, read_row_major, solve_triangular,
    write_row_major,
};
use super::equilibration::Equilibration;
use super::lu::{Lu, Pivoting};
use super::scaling::{get_exponent, get_max_exponent, scale};
use crate::cpu::mode::Mode;
use crate::cpu::simd::dispatch;
use crate::element::Float;

/// Enough inverse iterations to overcome the bad scaling that remains after equilibration.
const ITERATION_COUNT: usize = 2;

/// The epsilon of the type that `T` is computed in. That of a 16-bit type would make most
/// matrices singular.
pub(super) fn get_epsilon<T: Float>() -> f64 {
    match size_of::<T>() {
        8 => f64::EPSILON,
        _ => f32::EPSILON.into(),
    }
}

fn with_scratch<M: Mode, R>(n: usize, run: impl FnOnce([&mut [f64]; 3]) -> R) -> R {
    M::scratch(n * n, [0.0; 3], |scratch| {
        let (first, rest) = scratch.as_flattened_mut().split_at_mut(n * n);
        let (second, third) = rest.split_at_mut(n * n);
        run([first, second, third])
    })
}

/// Replaces `rhs` by the solution. Returns false if `a` is singular or the solution overflows.
#[cold]
#[inline(never)]
pub(super) fn solve<T: Float, M: Mode>(
    a: &[T],
    n: usize,
    rhs: &mut [T],
    rhs_columns: usize,
) -> bool {
    let was_finite = all_finite(rhs);
    let cells = core::cell::Cell::from_mut(rhs).as_slice_of_cells();
    let is_regular = with_scratch::<M, _>(n, |scratch| {
        solve_in_f64(
            &read_row_major(a, n),
            &|i, j| cells[i * rhs_columns + j].get().cast(),
            &mut |i, j, x| cells[i * rhs_columns + j].set(T::from_f64(x)),
            [n, rhs_columns],
            get_epsilon::<T>(),
            scratch,
        )
    });
    is_regular && (all_finite(rhs) || !was_finite)
}

#[cold]
#[inline(never)]
pub(super) fn get_determinant<T: Float, M: Mode>(a: &[T], n: usize) -> T {
    let max = T::max_value().cast();
    let epsilon = get_epsilon::<T>();
    T::from_f64(with_scratch::<M, _>(n, |scratch| {
        get_determinant_in_f64(&read_row_major(a, n), n, max, epsilon, scratch)
    }))
}

/// Writes the factor to `lower`, and returns whether `a` is positive definite. If `has_factor`,
/// then `lower` already holds a factor, which is kept if it proves that.
#[cold]
#[inline(never)]
pub(super) fn factor_cholesky<T: Float, M: Mode>(
    a: &[T],
    lower: &mut [T],
    n: usize,
    has_factor: bool,
) -> bool {
    let a = &read_row_major(a, n);
    with_scratch::<M, _>(n, |[scaled, factor, _]| {
        let Some(mut system) = Symmetric::new(a, n, get_epsilon::<T>(), scaled, factor) else {
            return false;
        };
        has_factor && system.accepts_factor(&read_row_major(lower, n))
            || system.factor(&mut write_row_major(lower, n))
    })
}

fn factor_stably<'a>(a: &[f64], factors: &'a mut [f64], n: usize) -> Lu<'a, f64> {
    let mut lu = Lu::new(a, factors, n);
    if !lu.has_bounded_growth(a) {
        lu.factor(a, Pivoting::Complete);
    }
    lu
}

fn is_regular(lu: &Lu<f64>, a: &[f64], epsilon: f64) -> bool {
    lu.get_pivots().all(|pivot| pivot != 0.0)
        && lu
            .measure_conditioning(a, ITERATION_COUNT)
            .is_regular(epsilon)
}

#[inline(never)]
fn solve_in_f64(
    a: Reader,
    rhs: Reader,
    solution: Writer,
    [n, rhs_columns]: [usize; 2],
    epsilon: f64,
    [scaled, factors, columns]: [&mut [f64]; 3],
) -> bool {
    // The exponent of the largest element of a right-hand side. It leaves range for a solution that
    // is much larger, and for elements that are much smaller.
    const RHS_EXPONENT: i32 = 512;
    let scales = Equilibration::apply(a, n, scaled);
    if !all_finite(scaled) {
        return false;
    }
    let lu = factor_stably(scaled, factors, n);
    if !is_regular(&lu, scaled, epsilon) {
        return false;
    }
    for start in (0..rhs_columns).step_by(n) {
        let column_count = n.min(rhs_columns - start);
        let columns = &mut columns[..n * column_count];
        let shifts = SmallVec::from_fn(column_count, |j| {
            let exponents = (0..n).map(|i| Some(get_exponent(rhs(i, start + j))? - scales.rows[i]));
            get_max_exponent(exponents) - RHS_EXPONENT
        });
        for (j, column) in columns.chunks_exact_mut(n).enumerate() {
            for (i, x) in column.iter_mut().enumerate() {
                *x = scale(rhs(i, start + j), -scales.rows[i] - shifts[j]);
            }
        }
        lu.solve(columns, false);
        for (j, column) in columns.chunks_exact(n).enumerate() {
            for (i, &x) in column.iter().enumerate() {
                solution(i, start + j, scale(x, shifts[j] - scales.columns[i]));
            }
        }
    }
    true
}

/// `max` is the largest finite value of the element type.
#[inline(never)]
fn get_determinant_in_f64(
    a: Reader,
    n: usize,
    max: f64,
    epsilon: f64,
    [scaled, factors, _]: [&mut [f64]; 3],
) -> f64 {
    let scales = Equilibration::apply(a, n, scaled);
    if scaled.iter().any(|x| x.is_nan()) {
        return f64::NAN;
    }
    let lu = factor_stably(scaled, factors, n);
    let determinant = lu.get_determinant().get_scaled(1.0, scales.sum_exponents());
    // The rounding error in place of a zero pivot, times the other pivots, can overflow.
    if determinant.abs() > max && all_finite(scaled) && !is_regular(&lu, scaled, epsilon) {
        return 0.0;
    }
    determinant
}

/// A symmetric matrix, scaled to a diagonal in `1..4`.
struct Symmetric<'a> {
    scaled: &'a [f64],
    /// Column-major.
    factor: &'a mut [f64],
    /// Row and column `i` were both divided by `2^exponents[i]`.
    exponents: SmallVec<i32>,
    epsilon: f64,
}

impl<'a> Symmetric<'a> {
    /// Reads the lower triangle of `a`. Returns `None` if the scaled matrix is not finite.
    #[inline(never)]
    fn new(
        a: Reader,
        n: usize,
        epsilon: f64,
        scaled: &'a mut [f64],
        factor: &'a mut [f64],
    ) -> Option<Self> {
        let exponents = SmallVec::from_fn(n, |i| get_exponent(a(i, i)).unwrap_or(0).div_euclid(2));
        for i in 0..n {
            for j in 0..=i {
                scaled[i * n + j] = scale(a(i, j), -exponents[i] - exponents[j]);
                scaled[j * n + i] = scaled[i * n + j];
            }
        }
        all_finite(scaled).then_some(Self {
            scaled,
            factor,
            exponents,
            epsilon,
        })
    }

    fn measure_conditioning(&self) -> Conditioning {
        let n = self.exponents.len();
        Conditioning::measure(self.scaled, n, ITERATION_COUNT, &|vector, _| {
            solve_triangular(self.factor, n, Triangular::Lower, false, vector);
            solve_triangular(self.factor, n, Triangular::Lower, true, vector);
        })
    }

    #[inline(never)]
    fn accepts_factor(&mut self, lower: Reader) -> bool {
        let n = self.exponents.len();
        for i in 0..n {
            for j in 0..=i {
                self.factor[j * n + i] = scale(lower(i, j), -self.exponents[i]);
            }
        }
        self.measure_conditioning().is_clearly_regular(self.epsilon)
    }

    #[inline(never)]
    fn factor(&mut self, lower: Writer) -> bool {
        let n = self.exponents.len();
        if !dispatch!(|_, FMA| cholesky::factor::<f64, FMA>(self.scaled, self.factor, n)) {
            return false;
        }
        for i in 0..n {
            for j in 0..=i {
                lower(i, j, scale(self.factor[j * n + i], self.exponents[i]));
            }
        }
        self.measure_conditioning().is_regular(self.epsilon)
    }
}
