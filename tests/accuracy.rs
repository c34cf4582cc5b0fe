//! Checks the error bound of each vectorised math function, at every SIMD level.
//!
//! It tries every 8191st `f32` bit pattern, or every `SWEEP_STEP`th, against `f64`. It tries as many
//! `f64`s, up to a limit, against the platform's functions. `--nocapture` shows the worst errors.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use shapewise::prelude::*;
use shapewise::{SimdLevel, limit_simd_level, math, simd_level};

const MAX_ULP_ERROR: f64 = 4.0;

type Tensor1d<T> = Tensor<(Dyn,), T>;
type Function<T> = (
    &'static str,
    fn(&Tensor1d<T>, &Tensor1d<T>) -> Tensor1d<T>,
    fn(f64, f64) -> f64,
);

fn sigmoid(x: f64) -> f64 {
    if x < 0.0 {
        x.exp() / (1.0 + x.exp())
    } else {
        1.0 / (1.0 + (-x).exp())
    }
}

/// `x * sigmoid(x)`. Below zero, the exponential goes in as two factors so that it cannot underflow first.
fn compute_silu(x: f64) -> f64 {
    let root = (x / 2.0).exp();
    if x < -40.0 {
        x.max(f64::MIN) * root * root
    } else {
        x * sigmoid(x)
    }
}

fn compute_offset_gelu(x: f64, _: f64) -> f64 {
    let gelu = x.max(-40.0) * (libm::erfc(-x / std::f64::consts::SQRT_2) / 2.0);
    gelu.abs() - x.min(0.0)
}

fn list_functions<T: Float>() -> Vec<Function<T>> {
    macro_rules! table {
        ($($unary:ident: $unary_reference:expr),*; $($binary:ident: $binary_reference:expr),*) => {
            vec![
                $((stringify!($unary), |x, _| x.$unary(), |x, _| $unary_reference(x)),)*
                $((stringify!($binary), |x, y| x.$binary(y), $binary_reference),)*
                ("math::exp", |x, _| x.map(math::exp), |x, _| x.exp()),
                ("math::tanh", |x, _| x.map(math::tanh), |x, _| x.tanh()),
                // For very negative `x`, the error of `gelu` is measured relative to `|x|`.
                ("|gelu| - min(x, 0)", |x, _| x.gelu().abs() - x.minimum(T::zero()), compute_offset_gelu),
            ]
        };
    }
    table! {
        exp: f64::exp, expm1: f64::exp_m1, log: f64::ln, log1p: f64::ln_1p, log2: f64::log2, log10: f64::log10,
        sqrt: f64::sqrt, sigmoid: sigmoid, silu: compute_silu, softplus: |x: f64| x.max(0.0) + (-x.abs()).exp().ln_1p(), erf: libm::erf,
        sin: f64::sin, cos: f64::cos, tan: f64::tan, asin: f64::asin, acos: f64::acos, atan: f64::atan,
        sinh: f64::sinh, cosh: f64::cosh, tanh: f64::tanh, asinh: libm::asinh, atanh: libm::atanh,
        acosh: |x: f64| if x < 1.0 { f64::NAN } else { libm::acosh(x) };
        pow: f64::powf, atan2: f64::atan2, hypot: f64::hypot
    }
}

/// NaN, infinities and the sign of zero must be exactly right.
fn compute_ulp_error<T: Float>(actual: T, exact: f64) -> f64 {
    let (actual, rounded) = (actual.cast::<f64>(), T::from_f64(exact).cast::<f64>());
    if !rounded.is_finite() || !actual.is_finite() || exact == 0.0 && actual == 0.0 {
        return if actual.to_bits() == rounded.to_bits() || actual.is_nan() && exact.is_nan() {
            0.0
        } else {
            f64::INFINITY
        };
    }
    let binade =
        f64::from_bits(rounded.abs().max(T::min_positive_value().cast()).to_bits() >> 52 << 52);
    (actual - exact).abs() / (binade * T::epsilon().cast::<f64>())
}

/// Updates the maximum error of each function, and the arguments at which it occurred.
fn update_worst_errors<T: Float>(worst: &mut [(f64, [f64; 2])], x: &Tensor1d<T>, y: &Tensor1d<T>) {
    for ((_, actual, exact), worst) in list_functions::<T>().into_iter().zip(worst) {
        for ((&actual, x), y) in actual(x, y).iter().zip(x).zip(y) {
            let arguments = [x.cast(), y.cast()];
            let error = compute_ulp_error(actual, exact(arguments[0], arguments[1]));
            if error > worst.0 {
                *worst = (error, arguments);
            }
        }
    }
}

fn sweep<T: Float>(mut inputs: impl Iterator<Item = T>) -> Vec<String> {
    let mut worst = vec![(0.0, [0.0; 2]); list_functions::<T>().len()];
    let smallest = T::min_positive_value() * T::epsilon();
    let special_values = [
        0.0,
        0.5,
        1.0,
        2.0,
        3.0,
        88.7,
        89.4,
        103.9,
        709.7,
        710.4,
        745.1,
        1000.0,
        f64::INFINITY,
        f64::NAN,
    ]
    .map(T::from_f64);
    let edge_cases = Tensor1d::from_iter(
        special_values
            .into_iter()
            .chain([smallest, T::min_positive_value(), T::max_value()])
            .flat_map(|x| [x, -x]),
    );
    let make_pair_operand = |is_first_operand: bool| {
        Tensor1d::from_fn_of([edge_cases.len().pow(2)], |[n]| {
            edge_cases[[if is_first_operand {
                n / edge_cases.len()
            } else {
                n % edge_cases.len()
            }]]
        })
    };
    update_worst_errors(
        &mut worst,
        &make_pair_operand(true),
        &make_pair_operand(false),
    );
    while let Some(x) =
        Some(Tensor1d::from_iter(inputs.by_ref().take(1 << 16))).filter(|x| !x.is_empty())
    {
        update_worst_errors(
            &mut worst,
            &x,
            &(Tensor1d::randn_of(x.shape(), 1) * T::from_f64(3.0)),
        );
    }
    let reports =
        list_functions::<T>()
            .into_iter()
            .zip(worst)
            .map(|((name, ..), (error, arguments))| {
                (
                    error,
                    format!(
                        "{:?} {} {name}: {error:.2} ULP at {arguments:?}",
                        simd_level(),
                        T::DTYPE.unwrap()
                    ),
                )
            });
    reports
        .inspect(|(_, report)| println!("{report}"))
        .filter(|(error, _)| *error > MAX_ULP_ERROR)
        .map(|(_, report)| report)
        .collect()
}

#[test]
fn vector_math_stays_within_its_bound_at_every_simd_level() {
    let step = std::env::var("SWEEP_STEP").map_or(8191, |step| step.parse().unwrap());
    let (max_level, mut failures) = (simd_level(), vec![]);
    for level in [SimdLevel::Baseline, SimdLevel::Avx2, SimdLevel::Avx512]
        .into_iter()
        .filter(|&level| level <= max_level)
    {
        limit_simd_level(level);
        failures.extend(sweep((0..=u32::MAX).step_by(step).map(f32::from_bits)));

        // Most bit patterns are huge or tiny, so most samples come from the range in which the functions are nonlinear.
        let rng = &mut SmallRng::seed_from_u64(1);
        failures.extend(sweep((0..(u32::MAX as usize / step).min(1 << 24)).map(
            |index| match index % 4 {
                0 => f64::from_bits(rng.random()),
                1 => f64::from(rng.random_range(-700_000..700_000)) * std::f64::consts::FRAC_PI_2,
                _ => rng.random_range(-1.0..1.0) * 2f64.powi(rng.random_range(-3..11)),
            },
        )));
    }
    assert!(failures.is_empty(), "{failures:#?}");
}
