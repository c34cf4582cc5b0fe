//! The gradient of each elementwise op against its closed form in `f64`, over the whole range of each type.

use shapewise::prelude::*;
use shapewise::{bf16, f16};
use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10, PI, SQRT_2};
use std::ops::{Div, Mul};

type Tensor1d<T, B = Heap> = Tensor<(Dyn,), T, B>;
type Op<T> = fn(&Tensor1d<T, Graph>, &Tensor1d<T, Graph>) -> Tensor1d<T, Graph>;

struct Case<T: Float> {
    name: &'static str,
    op: Op<T>,
    /// The partial derivatives. NaN stands for an undefined one.
    derivatives: fn(f64, f64) -> [f64; 2],
}

/// `unary: |x| derivative, ..; binary: |a, b| derivatives, ..`
macro_rules! cases {
    ($($unary:ident: |$x:ident| $derivative:expr),*; $($binary:ident: $derivatives:expr),*) => {
        vec![
            $(Case { name: stringify!($unary), op: |x, _| x.$unary(), derivatives: |$x, _| [$derivative, 0.0] },)*
            $(Case { name: stringify!($binary), op: |a, b| a.$binary(b), derivatives: $derivatives },)*
        ]
    };
}

/// `exp(x) * factor`, where the first alone may be out of range.
fn multiply_exp(x: f64, factor: f64) -> f64 {
    let root = (x / 2.0).exp();
    if root == 0.0 {
        0.0
    } else {
        root * factor * root
    }
}

/// `factor * sigmoid(x) * sigmoid(-x)`.
fn multiply_logistic_density(x: f64, factor: f64) -> f64 {
    multiply_exp(-x.abs(), factor / (1.0 + (-x.abs()).exp()).powi(2))
}

fn compute_sigmoid(x: f64) -> f64 {
    x.min(0.0).exp() / (1.0 + (-x.abs()).exp())
}

fn differentiate_gelu_tanh(x: f64) -> f64 {
    let scale = (8.0 / PI).sqrt();
    let u = scale * (x + 0.044715 * x.powi(3));
    compute_sigmoid(u) + multiply_logistic_density(u, scale * (x + 0.134145 * x.powi(3)))
}

fn differentiate_pow(a: f64, b: f64) -> [f64; 2] {
    if a <= 0.0 {
        let is_small_integer = b.fract() == 0.0 && (1.0..1e6).contains(&b);
        return [
            if is_small_integer {
                b * a.powf(b - 1.0)
            } else {
                f64::NAN
            },
            f64::NAN,
        ];
    }
    let for_base = match b {
        0.0 => 0.0,
        _ => b.signum() * (b.abs().ln() + (b - 1.0) * a.ln()).exp(),
    };
    [for_base, multiply_exp(b * a.ln(), a.ln())]
}

/// The cosine, the sine, the radius times a scale that keeps it in range, and that scale.
fn convert_to_polar(a: f64, b: f64) -> [f64; 4] {
    let scale = match a.abs().max(b.abs()) {
        ..1e-200 => 2f64.powi(500),
        1e200.. => 0.25,
        _ => 1.0,
    };
    let radius = (a * scale).hypot(b * scale);
    match radius {
        0.0 => [0.0; 4],
        _ => [a * scale / radius, b * scale / radius, radius, scale],
    }
}

/// The ops whose rules need the output in full precision, which a 16-bit type does not have.
fn make_output_cases<T: Float>() -> Vec<Case<T>> {
    cases! {
        exp: |x| x.exp(),
        sqrt: |x| 0.5 / x.abs().sqrt() + 0.0 * x.sqrt(),
        rsqrt: |x| -0.5 / x.sqrt() / x,
        reciprocal: |x| -1.0 / x / x,
        tan: |x| x.cos().powi(-2),
        tanh: |x| multiply_logistic_density(2.0 * x, 4.0),
        sigmoid: |x| multiply_logistic_density(x, 1.0);
        div: |a, b| [1.0 / b, if (a / b).is_normal() { -a / b / b } else { -a / (b * b) + 0.0 / b }],
        pow: differentiate_pow,
        hypot: |a, b| {
            let [cosine, sine, ..] = convert_to_polar(a, b);
            [cosine, sine]
        }
    }
}

fn make_other_cases<T: Float>() -> Vec<Case<T>> {
    cases! {
        square: |x| 2.0 * x,
        expm1: |x| x.exp(),
        log: |x| 1.0 / x,
        log1p: |x| 1.0 / (1.0 + x),
        log2: |x| 1.0 / LN_2 / x,
        log10: |x| 1.0 / LN_10 / x,
        sin: |x| x.cos(),
        cos: |x| -x.sin(),
        asin: |x| x.mul_add(-x, 1.0).sqrt().recip(),
        acos: |x| -x.mul_add(-x, 1.0).sqrt().recip(),
        atan: |x| if x.abs() < 1e100 { 1.0 / (1.0 + x * x) } else { 1.0 / x / x },
        sinh: |x| x.cosh(),
        cosh: |x| x.sinh(),
        asinh: |x| x.hypot(1.0).recip(),
        acosh: |x| if x > 1e100 { 1.0 / x } else { x.mul_add(x, -1.0).sqrt().recip() + 0.0 * x.sqrt() },
        atanh: |x| if x.abs() < 1.0 { x.mul_add(-x, 1.0).recip() } else { f64::NAN },
        erf: |x| multiply_exp(-x * x, FRAC_2_SQRT_PI),
        softplus: |x| compute_sigmoid(x),
        silu: |x| compute_sigmoid(x) + multiply_logistic_density(x, x),
        gelu: |x| libm::erfc(-x / SQRT_2) / 2.0 + multiply_exp(-x * x / 2.0, x / (2.0 * PI).sqrt()),
        gelu_tanh: |x| differentiate_gelu_tanh(x);
        mul: |a, b| [b, a],
        remainder: |a, b| [1.0, if (1e-3..1e3).contains(&(a / b).abs()) { -((a - a % b) / b).round() + f64::from(a % b != 0.0 && (a < 0.0) != (b < 0.0)) } else { f64::NAN }],
        logaddexp: |a, b| [compute_sigmoid(a - b), compute_sigmoid(b - a)],
        atan2: |a, b| match convert_to_polar(a, b) {
            [_, _, 0.0, _] => [0.0; 2],
            [cosine, sine, radius, scale] => [sine / radius * scale, -cosine / radius * scale],
        }
    }
}

/// Zero, the limits, `count` magnitudes spread over all exponents, and as many where the functions are nonlinear.
fn make_inputs<T: Float>(count: usize) -> Vec<T> {
    let smallest: f64 = (T::min_positive_value() * T::epsilon()).cast();
    let largest: f64 = T::max_value().cast();
    let interpolate = move |low: f64, high: f64| {
        (0..count).map(move |index| {
            (low.ln() + (high.ln() - low.ln()) * index as f64 / count as f64).exp()
        })
    };
    let epsilon: f64 = T::epsilon().cast();
    [
        0.0,
        1.0,
        1.0 - epsilon,
        1.0 + epsilon,
        2.0,
        3.0,
        smallest,
        0.7 * largest,
        largest,
    ]
    .into_iter()
    .chain(interpolate(smallest, largest))
    .chain(interpolate(0.05, 900.0))
    .flat_map(|x| [x, -x].map(T::from_f64))
    .collect()
}

/// The first wrong gradient of a case, with `seed` as the gradient of its output.
fn find_error<T: Float>(
    case: &Case<T>,
    inputs: &[Tensor1d<T>; 2],
    seeds: &[f64],
) -> Option<String> {
    let op = case.op;
    let differentiate = compile(
        move |inputs: &[Tensor1d<T, Graph>; 2], seed: &Tensor<(), T, Graph>| {
            let output = op(&inputs[0], &inputs[1]);
            ((&output * seed).sum_all().grad(inputs), output)
        },
    );
    let epsilon: f64 = T::epsilon().cast();
    let smallest = epsilon * T::min_positive_value().cast::<f64>();
    let largest: f64 = T::max_value().cast();
    for &seed in seeds {
        let (gradients, output) = differentiate.run(inputs, &Tensor::scalar(T::from_f64(seed)));
        for index in 0..output.len() {
            let [a, b]: [f64; 2] = inputs.each_ref().map(|x| x[[index]].cast());
            for (gradient, derivative) in gradients.iter().zip((case.derivatives)(a, b)) {
                let expected = seed * derivative;
                let actual: f64 = gradient[[index]].cast();
                // A derivative is within 16 ULP, but exp(u) multiplies the rounding error of u by |u|.
                let condition = match case.name {
                    "erf" | "gelu" | "gelu_tanh" | "logaddexp" | "pow" => {
                        derivative.abs().ln().abs().min(750.0) + 1.0
                    }
                    _ => 1.0,
                };
                let is_near_root = case.name.contains("lu") && (-1.6..-0.5).contains(&a);
                let magnitude = if is_near_root { seed } else { expected.abs() };
                let relative = match epsilon {
                    1e-4.. => epsilon,
                    1e-10.. => (16.0 + 4.0 * condition) * epsilon,
                    // The reference has as large an error, and that of `pow` passes through logarithms.
                    _ if case.name == "pow" => 1e-12,
                    _ => (16.0 + 8.0 * condition) * epsilon,
                };
                // A subnormal factor is rounded before the seed or the exponent multiplies it.
                let factor = seed.max(1.0)
                    * if case.name == "pow" {
                        b.abs().clamp(1.0, 1e3)
                    } else {
                        1.0
                    };
                let tolerance = relative * magnitude + 4.0 * smallest * factor;
                // The gradient of an output that has overflowed counts only if the derivative is in range.
                let is_checked = expected.abs() < 0.99 * largest
                    && (output[[index]].is_finite() || derivative.abs() < 0.99 * largest);
                let is_close = (actual - expected).abs() <= tolerance;
                if is_checked && !is_close {
                    let dtype = T::DTYPE.unwrap();
                    return Some(format!(
                        "{dtype} {} at {a:e}, {b:e} with seed {seed:e}: expected {expected:e}, got {actual:e}",
                        case.name
                    ));
                }
            }
        }
    }
    None
}

fn find_errors<T: Float>(cases: Vec<Case<T>>) -> Vec<String> {
    let dense = make_inputs::<T>(500);
    let sparse = make_inputs::<T>(17);
    let mut pairs: Vec<_> = dense.iter().map(|&a| [a, T::from_f64(1.5)]).collect();
    pairs.extend(
        sparse
            .iter()
            .flat_map(|&a| sparse.iter().map(move |&b| [a, b])),
    );
    let inputs = [0, 1].map(|index| pairs.iter().map(|pair| pair[index]).collect());
    let seeds = [1.0, 1.0 / 4096.0, 4096.0];
    cases
        .iter()
        .filter_map(|case| find_error(case, &inputs, &seeds))
        .collect()
}

#[test]
fn elementwise_gradients_are_accurate_over_the_whole_range() {
    let errors = [
        find_errors::<f16>(make_output_cases()),
        find_errors::<bf16>(make_output_cases()),
        find_errors::<f32>(make_output_cases()),
        find_errors::<f32>(make_other_cases()),
        find_errors::<f64>(make_output_cases()),
        find_errors::<f64>(make_other_cases()),
    ]
    .concat();
    assert!(errors.is_empty(), "{errors:#?}");
}

#[test]
fn second_derivatives_of_activations_are_correct_at_zero_and_in_the_tails() {
    let peak = (2.0 / PI).sqrt();
    let cases: [(Op<f64>, f64); 7] = [
        (|x, _| x.tanh(), 0.0),
        (|x, _| x.sigmoid(), 0.0),
        (|x, _| x.softplus(), 0.25),
        (|x, zero| x.logaddexp(zero), 0.25),
        (|x, _| x.silu(), 0.5),
        (|x, _| x.gelu(), peak),
        (|x, _| x.gelu_tanh(), peak),
    ];
    let x = Tensor1d::from(vec![0.0, 1e4, -1e4, 1e200, -1e200, f64::MAX, f64::MIN]);
    for (index, (op, at_zero)) in cases.into_iter().enumerate() {
        let differentiate = compile(move |x: &Tensor1d<f64, Graph>| {
            op(x, &Tensor::zeros_of(x.shape()))
                .sum_all()
                .grad(x)
                .sum_all()
                .grad(x)
        });
        let actual = differentiate.run(&x);
        let expected =
            Tensor1d::<f64>::from_fn_of(
                x.shape(),
                |[index]| if index == 0 { at_zero } else { 0.0 },
            );
        assert!(actual.allclose(&expected, 1e-15), "case {index}: {actual}");
    }
}
