//! The `Cuda` backend, against the CPU. Without a GPU, each test runs again in a process that emulates one.

#[path = "../programs/composites.rs"]
mod composites;
#[path = "../programs/generated.rs"]
mod generated;

mod emulator;
mod errors;
mod graphs;
mod models;
mod numbers;
mod ops;
mod runtime;

use shapewise::Primitive;
use shapewise::prelude::*;
use std::process::{Command, Output};

/// Runs this test in a new process, under the emulator if `is_emulated`.
fn rerun_test(is_emulated: bool, environment: &[(&str, &str)]) -> Output {
    let program = std::env::current_exe().unwrap();
    let mut command = Command::new(if is_emulated {
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cuda/emulate")
    } else {
        "env"
    });
    command.arg(program).args([
        "--exact",
        std::thread::current().name().unwrap(),
        "--nocapture",
    ]);
    command
        .env("IS_RERUN", "1")
        .envs(environment.iter().copied())
        .output()
        .unwrap()
}

fn is_rerun() -> bool {
    std::env::var_os("IS_RERUN").is_some()
}

fn format_output(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into()
}

fn run_on_gpu(test: fn()) {
    if Cuda::open().is_ok() || is_rerun() {
        return test();
    }
    let output = rerun_test(true, &[]);
    assert!(
        output.status.success() && format_output(&output).contains("1 passed"),
        "{}",
        format_output(&output)
    );
}

/// Each element is within `tolerance` times the largest finite one, or equal, or both are NaN.
#[track_caller]
fn assert_close<S: Shape, T: Primitive>(
    actual: &Tensor<S, T, Cuda>,
    expected: &Tensor<S, T>,
    tolerance: f64,
    label: &str,
) {
    assert_eq!(actual.sizes(), expected.sizes(), "{label}");
    let magnitudes = expected.iter().map(|&x| f64::from_primitive(x).abs());
    let bound = tolerance * magnitudes.filter(|x| x.is_finite()).fold(0.0, f64::max);
    for (index, (actual, &expected)) in actual.to_vec().into_iter().zip(expected).enumerate() {
        let [left, right] = [actual, expected].map(f64::from_primitive);
        let is_close = actual == expected
            || left.is_nan() && right.is_nan()
            || tolerance > 0.0 && (left - right).abs() <= bound;
        assert!(
            is_close,
            "{label}: element {index} is {actual:?}, expected {expected:?}"
        );
    }
}

/// Evaluates each expression with the named tensors on the CPU, and then on the GPU.
macro_rules! compare {
    ($tolerance:expr, |$($input:ident),*| $($expressions:expr;)*) => {
        compare!(@each $tolerance, [$($input)*] $($expressions;)*)
    };
    (@each $tolerance:expr, $inputs:tt $($expression:expr;)*) => {{
        $(compare!(@one $tolerance, $inputs $expression);)*
    }};
    (@one $tolerance:expr, [$($input:ident)*] $expression:expr) => {{
        let expected = { $(#[allow(unused_variables)] let $input = &$input;)* $expression };
        let actual = { $(#[allow(unused_variables)] let $input = &$input.to::<Cuda>();)* $expression };
        $crate::assert_close(&actual, &expected, $tolerance, stringify!($expression));
    }};
}
use compare;
