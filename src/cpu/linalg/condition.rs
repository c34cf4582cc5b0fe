//! Decides whether a factored matrix is singular to working precision.
//!
//! Inverse iteration gives the vectors `x` and `y` that are closest to the right and left null
//! spaces. The matrix is singular if rounding its elements can change `y' A x` by its own size.
//! The test does not depend on the scales of rows and columns. It evaluates `y' A x` from the
//! original matrix in doubled precision, so errors of the factors affect it only to second order.

use super::dense::{LANE_COUNT, SmallVec, sum_terms};
use crate::cpu::simd::dispatch;
use crate::element::Float;

pub(super) struct Conditioning {
    /// `y' A x`, from the matrix.
    actual: f64,
    /// `y' A x`, from its factors.
    predicted: f64,
    /// How far rounding the elements changes `y' A x`, in units of epsilon.
    sensitivity: f64,
}

impl Conditioning {
    /// `a` is row-major. `solve(vector, is_transposed)` multiplies by its inverse, or by the
    /// transpose of that.
    #[inline(never)]
    pub(super) fn measure<T: Float>(
        a: &[T],
        n: usize,
        iteration_count: usize,
        solve: &dyn Fn(&mut [T], bool),
    ) -> Self {
        let make_probe = |start: usize| SmallVec::from_fn(n, |i| T::from_f64(get_probe(start + i)));
        let x = &mut *make_probe(0);
        let y = &mut *make_probe(n);
        let rhs = &mut *make_probe(2 * n);
        let rows = || a.chunks_exact(n.max(1)).enumerate();
        dispatch!(|_, FMA| {
            for (i, row) in rows() {
                x[i] = x[i] * sum_terms(row, y, |a, y| (a * y).abs());
            }
            solve(x, false);
            for _ in 0..iteration_count {
                rhs.fill(T::zero());
                for (i, row) in rows() {
                    for (sum, a) in rhs.iter_mut().zip(row) {
                        *sum = sum.add_product::<FMA>(a.abs(), y[i].abs());
                    }
                }
                for i in 0..n {
                    y[i] = rhs[i].copysign(x[i]);
                }
                solve(y, true);
                for (i, row) in rows() {
                    rhs[i] = sum_terms(row, x, |a, x| (a * x).abs()).copysign(y[i]);
                }
                x.copy_from_slice(rhs);
                solve(x, false);
            }
            let [mut actual, mut predicted, mut absolute_sum, mut square_sum] = [0.0; 4];
            for (i, row) in rows() {
                let weight: f64 = y[i].cast();
                let weigh = |value: T| weight * value.cast::<f64>();
                actual += weigh(dot_compensated(row, x));
                predicted += weigh(rhs[i]);
                absolute_sum += weigh(sum_terms(row, x, |a, x| (a * x).abs())).abs();
                square_sum += weight * weigh(sum_terms(row, x, |a, x| (a * x) * (a * x)));
            }
            // The worst case is three roundings of each element, all in one direction. With many
            // terms the statistical bound is tighter: independent errors of `sqrt(n)` roundings.
            let statistical_bound = 2.0 * num_traits::Float::sqrt(n as f64 * square_sum);
            Self {
                actual,
                predicted,
                sensitivity: f64::min(1.5 * absolute_sum, statistical_bound),
            }
        })
    }

    /// Whether the matrix is nonsingular, if its elements have the relative precision `epsilon`.
    pub(super) fn is_regular(&self, epsilon: f64) -> bool {
        self.actual > epsilon * self.sensitivity
    }

    /// Whether factors of the precision `epsilon` are accurate enough to show that it is.
    pub(super) fn is_clearly_regular(&self, epsilon: f64) -> bool {
        self.is_regular(4.0 * epsilon)
            && (self.actual - self.predicted).abs() < self.predicted / 4.0
    }
}

/// A fixed pseudorandom number of magnitude `1..2`, so that no structured vector is orthogonal to
/// a vector of them.
#[inline]
pub(super) fn get_probe(index: usize) -> f64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let hash = (index as u64 + 1).wrapping_mul(GOLDEN_RATIO);
    let hash = (hash ^ hash >> 32).wrapping_mul(GOLDEN_RATIO);
    f64::from_bits(hash & 1 << 63 | 1.0f64.to_bits() | hash << 1 >> 12)
}

/// The dot product, as accurate as in doubled precision: `Dot2` of Ogita, Rump and Oishi.
#[inline(always)]
fn dot_compensated<T: Float>(a: &[T], b: &[T]) -> T {
    #[inline(always)]
    fn add_product<T: Float>(sum: &mut T, error: &mut T, a: T, b: T) {
        let product = a * b;
        let next = *sum + product;
        let added = next - *sum;
        *error = *error + (((*sum - (next - added)) + (product - added)) + a.mul_add(b, -product));
        *sum = next;
    }
    let (a_chunks, a_tail) = a.as_chunks::<LANE_COUNT>();
    let (b_chunks, b_tail) = b.as_chunks::<LANE_COUNT>();
    let [mut sums, mut errors] = [[T::zero(); LANE_COUNT]; 2];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..LANE_COUNT {
            add_product(&mut sums[lane], &mut errors[lane], a[lane], b[lane]);
        }
    }
    let [mut sum, mut error] = [T::zero(); 2];
    for lane in 0..LANE_COUNT {
        add_product(&mut sum, &mut errors[lane], sums[lane], T::one());
        error = error + errors[lane];
    }
    for (&a, &b) in a_tail.iter().zip(b_tail) {
        add_product(&mut sum, &mut error, a, b);
    }
    sum + error
}
