//! Elementwise ops and optimiser steps whose intermediates would overflow, underflow or cancel.

use shapewise::nn::Adam;
use shapewise::prelude::*;
use shapewise::{Complex32, Complex64, bf16, f16};

type Tensor1d<T> = Tensor<(Dyn,), T>;

#[track_caller]
fn assert_close(actual: f64, expected: f64, tolerance: f64) {
    let is_close = actual == expected || (actual - expected).abs() <= tolerance * expected.abs();
    assert!(is_close, "expected {expected:e}, got {actual:e}");
}

/// `2^exponent`, which may be subnormal.
fn make_power(exponent: i32) -> f64 {
    libm::ldexp(1.0, exponent)
}

#[test]
fn complex_division_is_accurate_at_every_scale() {
    // (7 + i) / (3 + 4i) is 1 - i, and all of these scales are exact.
    let exponents = [
        -1074, -1000, -600, -149, -100, -30, 0, 30, 100, 125, 600, 1021,
    ];
    for (dividend_exponent, divisor_exponent) in
        exponents.into_iter().flat_map(|dividend_exponent| {
            exponents.map(|divisor_exponent| (dividend_exponent, divisor_exponent))
        })
    {
        let dividend = tensor![Complex64::new(7.0, 1.0) * make_power(dividend_exponent)];
        let divisor = tensor![Complex64::new(3.0, 4.0) * make_power(divisor_exponent)];
        let expected = tensor![Complex64::new(
            make_power(dividend_exponent - divisor_exponent),
            -make_power(dividend_exponent - divisor_exponent)
        )];
        assert_eq!(
            &dividend / &divisor,
            expected,
            "2^{dividend_exponent} / 2^{divisor_exponent}"
        );
        if [dividend_exponent, divisor_exponent]
            .iter()
            .all(|exponent| (-149..=125).contains(exponent))
        {
            let actual = dividend.cast::<Complex32>() / divisor.cast::<Complex32>();
            assert_eq!(
                actual,
                expected.cast::<Complex32>(),
                "2^{dividend_exponent} / 2^{divisor_exponent}"
            );
        }
    }
}

#[test]
fn complex_division_keeps_a_small_part_beside_a_large_one() {
    // The binary exponents of a, b, c, d and of the parts of (a + bi) / (c + di), whose signs are + and -.
    for exponents in [
        [0, 0, 0, 1023, -1023, -1023],
        [1023, -1023, 677, -677, 346, -1008],
        [-347, -1054, -1037, -1058, 690, 669],
    ] {
        let [a, b, c, d, re, im] = exponents.map(make_power);
        let actual = (tensor![Complex64::new(a, b)] / Complex64::new(c, d))[[0]];
        assert_close(actual.re, re, 1e-12);
        assert_close(actual.im, -im, 1e-12);
    }
}

#[test]
fn complex_division_has_the_limits_at_zero_and_infinity() {
    const INFINITY: f64 = f64::INFINITY;
    for [a, b, c, d, re, im] in [
        [1.0, 1.0, INFINITY, 0.0, 0.0, 0.0],
        [1e30, 1e30, INFINITY, -INFINITY, 0.0, 0.0],
        [1.0, -1.0, 0.0, 0.0, INFINITY, -INFINITY],
        [INFINITY, 2.0, 2.0, 0.0, INFINITY, 1.0],
        [INFINITY, 0.0, 1.0, 1.0, INFINITY, -INFINITY],
    ] {
        let [dividend, divisor, expected] =
            [(a, b), (c, d), (re, im)].map(|(re, im)| tensor![Complex64::new(re, im)]);
        assert_eq!(&dividend / &divisor, expected);
        assert_eq!(
            dividend.cast::<Complex32>() / divisor.cast::<Complex32>(),
            expected.cast::<Complex32>()
        );
    }
    assert!((tensor![Complex64::ONE] / Complex64::new(f64::NAN, 1.0))[[0]].is_nan());
}

#[test]
fn a_complex_product_is_finite_where_only_its_terms_overflow() {
    // (17 + 7i)^2 is 240 + 238i, and 17^2 is above 256.
    let double = tensor![Complex64::new(17.0, 7.0) * make_power(508)];
    let expected = tensor![Complex64::new(240.0, 238.0) * make_power(1016)];
    assert_eq!(
        [&double * &double, double.square()],
        [expected.clone(), expected]
    );
    let mut single = Vector::<1, Complex32>::new([Complex32::new(17.0, 7.0) * 2f32.powi(60)]);
    single *= single;
    assert_eq!(single[[0]], Complex32::new(240.0, 238.0) * 2f32.powi(120));
}

#[test]
fn cross_of_nearly_parallel_vectors_neither_cancels_nor_overflows() {
    fn check_type<T: Float>(large: f64, exponent: i32) {
        for scale in [1.0, make_power(exponent)] {
            let [a, b] = [[large + 1.0, large, 0.0], [large, large - 1.0, 0.0]]
                .map(|vector| Vector::<3, T>::new(vector.map(|x| T::from_f64(x * scale))));
            let expected = [0.0, 0.0, -scale * scale].map(T::from_f64);
            assert_eq!(a.cross(b), expected);
            assert_eq!(a.to::<Heap>().cross(b.to::<Heap>()), expected);
        }
    }
    check_type::<bf16>(200.0, 62);
    check_type::<f32>(1e7, 60);
    check_type::<f64>(1e15, 500);
}

#[test]
fn linspace_spans_the_largest_and_the_smallest_ranges() {
    for len in [1, 2, 3, 7, 8] {
        let actual = Tensor1d::linspace_of([len], f64::MIN, f64::MAX);
        for (index, &x) in actual.iter().enumerate() {
            let expected = 2.0 * index as f64 / (len.max(2) - 1) as f64 - 1.0;
            assert!((x / f64::MAX - expected).abs() < 1e-15, "{actual}");
        }
    }
    let smallest = make_power(-1074);
    let actual = Tensor1d::linspace_of([301], 0.0, 100.0 * smallest);
    assert_eq!(
        actual,
        Tensor1d::from_fn_of([301], |[index]| (index as f64 / 3.0).round() * smallest)
    );
}

#[test]
fn gated_activations_keep_their_lower_tails() {
    let x = Tensor1d::from_iter(
        (0..1200)
            .map(|index| -0.01 * index as f32)
            .chain([-1e20, f32::MIN]),
    );
    for (&x, &actual) in x.iter().zip(&x.gelu_tanh()) {
        let x = f64::from(x);
        let u = (8.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3));
        let expected = x / (1.0 + (-u).exp());
        assert!(
            (f64::from(actual) - expected).abs() <= 3e-5 * expected.abs() + 1.5e-45,
            "at {x}: {actual:e}"
        );
    }
    let infinities = tensor![f32::NEG_INFINITY, f32::INFINITY];
    assert_eq!(
        [infinities.silu(), infinities.gelu_tanh()],
        [[0.0, f32::INFINITY]; 2]
    );
}

/// The parameters after Adam's steps from 0, with the `gradients` of one step in each row.
fn run_adam<T: Float>(gradients: &[Vec<f64>], eps: f64) -> Vec<f64> {
    let mut parameters = Tensor1d::<T>::zeros_of([gradients[0].len()]);
    let mut adam = Adam::new(0.125).betas(0.5, 0.75).eps(eps);
    for gradient in gradients {
        adam.step(&mut parameters, &Tensor1d::from(gradient.clone()).cast());
    }
    parameters.cast::<f64>().to_vec()
}

#[test]
fn adam_is_accurate_where_the_squares_of_gradients_are_out_of_range() {
    /// The history decays to a thousandth, so the second moment crosses the limits of the range.
    fn check_type<T: Float>(exponents: impl Iterator<Item = i32>, eps: f64, tolerance: f64) {
        let history: Vec<_> = [1.0, -1.5, 0.25]
            .into_iter()
            .chain([1.0 / 1024.0; 50])
            .collect();
        let scales: Vec<_> = exponents.map(make_power).collect();
        let gradients: Vec<Vec<_>> = history
            .iter()
            .map(|x| scales.iter().map(|scale| x * scale).collect())
            .collect();
        for (scale, actual) in scales.iter().zip(run_adam::<T>(&gradients, eps)) {
            // Scaling the gradients is the same as dividing `eps`.
            let [mut expected, mut mean, mut square] = [0.0; 3];
            for (step, gradient) in (1..).zip(&history) {
                mean = 0.5 * mean + 0.5 * gradient;
                square = 0.75 * square + 0.25 * gradient * gradient;
                let root = (square / (1.0 - 0.75f64.powi(step))).sqrt();
                expected -= 0.125 * mean / (1.0 - 0.5f64.powi(step)) / (root + eps / scale);
            }
            assert_close(actual, expected, tolerance);
        }
    }
    check_type::<f32>(-30..=127, 1e-8, 1e-5);
    check_type::<f32>(-110..=127, 0.0, 1e-5);
    check_type::<f64>(-1000..=1023, 0.0, 1e-13);
    check_type::<f16>(-14..=15, 1e-8, 2e-2);
}

#[test]
fn a_huge_gradient_changes_no_bit_of_its_neighbours_step() {
    let ordinary: Vec<_> = (1..4)
        .map(|seed| Tensor1d::<f64>::randn_of([100], seed).to_vec())
        .collect();
    let mut mixed = ordinary.clone();
    mixed[1][0] = 1e30;
    assert_eq!(
        run_adam::<f32>(&mixed, 1e-8)[1..],
        run_adam::<f32>(&ordinary, 1e-8)[1..]
    );
}
