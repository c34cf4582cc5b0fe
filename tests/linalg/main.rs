//! Backward errors of solves and decompositions, in every float type and over its exponent range.
//!
//! Matrices are built and checked in `f64`. A `FloatType` converts them, so each op is compiled
//! once for each type.

#[cfg(feature = "linalg")]
mod decompositions;
mod examples;
#[cfg(feature = "linalg")]
mod generic;
#[cfg(feature = "linalg")]
mod least_squares;
#[path = "../behaviour/panic_message.rs"]
mod panic_message;
mod solves;

use shapewise::prelude::*;
use shapewise::{LinalgError, bf16, f16};

type Matrix64 = Tensor<(Dyn, Dyn), f64>;
type LinalgResult<T = Matrix64> = Result<T, LinalgError>;

struct FloatType {
    name: &'static str,
    epsilon: f64,
    /// The binary logarithms of the smallest subnormal number and of the overflow threshold.
    exponent_range: [i32; 2],
    round: fn(&Matrix64) -> Matrix64,
    solve: fn(&Matrix64, &Matrix64) -> LinalgResult,
    inverse: fn(&Matrix64) -> LinalgResult,
    det: fn(&Matrix64) -> f64,
    cholesky: fn(&Matrix64) -> LinalgResult,
    #[cfg(feature = "linalg")]
    qr: fn(&Matrix64) -> [Matrix64; 2],
    /// The values are a matrix of one row, here and in `svd`.
    #[cfg(feature = "linalg")]
    eigh: fn(&Matrix64) -> [Matrix64; 2],
    #[cfg(feature = "linalg")]
    svd: fn(&Matrix64) -> [Matrix64; 3],
    #[cfg(feature = "linalg")]
    lstsq: fn(&Matrix64, &Matrix64) -> Matrix64,
}

const fn describe<T: Float>(
    name: &'static str,
    digit_count: u32,
    exponent_range: [i32; 2],
) -> FloatType {
    FloatType {
        name,
        epsilon: 1.0 / (1u64 << (digit_count - 1)) as f64,
        exponent_range,
        round: |a| a.cast::<T>().cast(),
        solve: |a, b| Ok(a.cast::<T>().try_solve(b.cast::<T>())?.cast()),
        inverse: |a| Ok(a.cast::<T>().try_inverse()?.cast()),
        det: |a| a.cast::<T>().det().cast::<f64>().item(),
        cholesky: |a| Ok(a.cast::<T>().try_cholesky()?.cast()),
        #[cfg(feature = "linalg")]
        qr: |a| {
            let (q, r) = a.cast::<T>().qr();
            [q.cast(), r.cast()]
        },
        #[cfg(feature = "linalg")]
        eigh: |a| {
            let (values, vectors) = a.cast::<T>().eigh();
            [make_row(&values.cast::<f64>().to_vec()), vectors.cast()]
        },
        #[cfg(feature = "linalg")]
        svd: |a| {
            let (u, values, vh) = a.cast::<T>().svd();
            [
                u.cast(),
                make_row(&values.cast::<f64>().to_vec()),
                vh.cast(),
            ]
        },
        #[cfg(feature = "linalg")]
        lstsq: |a, b| a.cast::<T>().lstsq(b.cast::<T>()).cast(),
    }
}

const F16: FloatType = describe::<f16>("f16", 11, [-24, 16]);
const BF16: FloatType = describe::<bf16>("bf16", 8, [-133, 128]);
const F32: FloatType = describe::<f32>("f32", 24, [-149, 128]);
const F64: FloatType = describe::<f64>("f64", 53, [-1074, 1024]);
const FLOAT_TYPES: [FloatType; 4] = [F16, BF16, F32, F64];

impl FloatType {
    /// Exponents from the subnormal numbers up to `headroom` below overflow.
    fn get_exponents(&self, headroom: i32) -> [i32; 5] {
        let [min, max] = self.exponent_range;
        [min + 7, min / 2, 0, max / 4, max - headroom]
    }

    /// `a * 2^exponent` rounded to this type, and the exact quotient of that by `2^exponent`.
    fn round_scaled(&self, a: &Matrix64, exponent: i32) -> [Matrix64; 2] {
        let scaled = (self.round)(&scale(a, exponent));
        let unscaled = scale(&scaled, -exponent);
        [scaled, unscaled]
    }

    /// The relative error of a stable algorithm of order `n`, with results near `2^exponent`.
    fn get_tolerance(&self, n: usize, exponent: i32) -> f64 {
        let computed_epsilon = self.epsilon.min(f32::EPSILON.into());
        let subnormal_spacing = libm::scalbn(1.0, self.exponent_range[0] - exponent);
        2.0 * self.epsilon + (16.0 + n as f64) * computed_epsilon + 2.0 * subnormal_spacing
    }
}

fn make_matrix(sizes: [usize; 2], get_element: &dyn Fn(usize, usize) -> f64) -> Matrix64 {
    Matrix64::from_fn_of(sizes, |[i, j]| get_element(i, j))
}

#[cfg(feature = "linalg")]
fn make_row(elements: &[f64]) -> Matrix64 {
    make_matrix([1, elements.len()], &|_, j| elements[j])
}

fn make_identity(n: usize) -> Matrix64 {
    make_matrix([n, n], &|i, j| f64::from(i == j))
}

fn make_random(sizes: [usize; 2], seed: u64) -> Matrix64 {
    Matrix64::randn_of(sizes, seed)
}

/// The Laplacian of the graph with these edge weights, which is called with `i < j`.
fn make_laplacian(n: usize, get_weight: &dyn Fn(usize, usize) -> f64) -> Matrix64 {
    let get_weight = |i: usize, j: usize| {
        if i == j {
            0.0
        } else {
            get_weight(i.min(j), i.max(j))
        }
    };
    make_matrix([n, n], &|i, j| match i == j {
        true => (0..n).map(|k| get_weight(i, k)).sum(),
        false => -get_weight(i, j),
    })
}

fn scale(a: &Matrix64, exponent: i32) -> Matrix64 {
    scale_elements(a, &|_, _| exponent)
}

fn scale_elements(a: &Matrix64, get_exponent: &dyn Fn(usize, usize) -> i32) -> Matrix64 {
    let [row_count, column_count] = a.sizes()[..] else {
        unreachable!("a matrix has two axes")
    };
    let elements = a.to_vec();
    make_matrix([row_count, column_count], &|i, j| {
        libm::scalbn(elements[i * column_count + j], get_exponent(i, j))
    })
}

/// An exponent in `-limit..=limit` that varies irregularly with `index`.
fn get_irregular_exponent(index: usize, limit: i32) -> i32 {
    limit * [4, -4, 0, 1, -3, 3, -1][index % 7] / 4
}

/// The Frobenius norm.
fn get_norm(a: &Matrix64) -> f64 {
    a.to_vec().iter().map(|x| x * x).sum::<f64>().sqrt()
}

#[track_caller]
fn assert_close(actual: &Matrix64, expected: &Matrix64, tolerance: f64, case: &str) {
    let error = get_norm(&(actual - expected));
    let limit = tolerance * get_norm(expected);
    assert!(
        error <= limit,
        "{case}: the error {error:e} exceeds {limit:e}"
    );
}
