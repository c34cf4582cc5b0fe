//! Softmax, products, attention, losses and clipping at the extremes of their range, against closed forms.

use shapewise::nn::{self, BatchNorm, Mask};
use shapewise::prelude::*;
use shapewise::{Primitive, bf16, f16};

type Row<B = Heap> = Tensor<(Dyn,), f32, B>;
type Scalar<B> = Tensor<(), f32, B>;

#[track_caller]
fn assert_close(name: &str, actual: &[f32], expected: &[f64]) {
    let is_close = |(&actual, expected): (&f32, &f64)| {
        (f64::from(actual) - expected).abs() <= 1e-5 * expected.abs() + 3e-45
    };
    assert!(
        actual.len() == expected.len() && actual.iter().zip(expected).all(is_close),
        "{name}: got {actual:?}, expected {expected:?}"
    );
}

/// A scalar function of a row, with its expected value and gradient at one input.
struct Case {
    name: &'static str,
    eager: fn(&Row) -> Scalar<Heap>,
    traced: fn(&Row<Graph>) -> Scalar<Graph>,
    input: Vec<f32>,
    value: f64,
    gradient: Vec<f64>,
}

macro_rules! cases {
    ($(|$x:ident = $input:tt| $body:expr => $value:expr, $gradient:expr;)*) => {[$({
        fn compute<B: Backend>($x: &Row<B>) -> Scalar<B> {
            $body
        }
        Case { name: stringify!($body), eager: compute, traced: compute, input: $input.to_vec(), value: $value, gradient: $gradient.to_vec() }
    }),*]};
}

fn check(cases: impl IntoIterator<Item = Case>) {
    for case in cases {
        let (x, traced) = (Row::from(case.input), case.traced);
        let (value, gradient) = compile(move |x: &Row<Graph>| {
            let y = traced(x);
            (y.clone(), y.grad(x))
        })
        .run(&x);
        assert_close(
            case.name,
            &[(case.eager)(&x).item(), value.item()],
            &[case.value; 2],
        );
        assert_close(case.name, &gradient.to_vec(), &case.gradient);
    }
}

fn make_row<B: Backend>(elements: &[f32]) -> Row<B> {
    Tensor::from_slice((Dyn(elements.len()),), elements).unwrap()
}

fn split_rows<B: Backend>(x: &Row<B>, rows: usize) -> Tensor<(Dyn, Dyn), f32, B> {
    x.reshape_dyn([rows, x.len() / rows])
}

fn make_labels<B: Backend>(labels: &[i64]) -> Tensor<(Dyn,), i64, B> {
    Tensor::from_slice((Dyn(labels.len()),), labels).unwrap()
}

#[test]
fn confident_predictions_keep_their_loss_and_gradient() {
    let tail = (-30f64).exp();
    let near = 1.0 / (1.0 + 3f64.exp());
    check(cases! {
        |x = [5.0, -25.0]| nn::cross_entropy(&split_rows(x, 1), &make_labels(&[0])) => tail, [-tail, tail];
        |x = [3.0, 0.0]| nn::cross_entropy(&split_rows(x, 1), &make_labels(&[0])) => -(-near).ln_1p(), [-near, near];
        |x = [5.0, -25.0]| split_rows(x, 2).log_softmax::<Axis<0>>().select::<Axis<0>>(0).sum_all() => -tail, [tail, -tail];
        |x = [5.0, -25.0]| x.softmax::<Axis<0>>().select::<Axis<0>>(0) => 1.0, [tail, -tail];
        |x = [5.0, -25.0]| split_rows(x, 2).softmax::<Axis<0>>().select::<Axis<0>>(0).sum_all() => 1.0, [tail, -tail];
        |x = [0.0, -30.0]| x.logsumexp_all() => tail, [1.0, tail];
        |x = [3e38, 3e38, -3e38]| x.logsumexp_all() => 3e38, [0.5, 0.5, 0.0];
        |x = [-30.0]| nn::binary_cross_entropy_with_logits(x, &make_row(&[0.0])) => tail, [tail];
        |x = [30.0]| nn::binary_cross_entropy_with_logits(x, &make_row(&[1.0])) => tail, [-tail];
        |x = [0.0, f32::INFINITY]| nn::binary_cross_entropy_with_logits(x, &make_row(&[0.25, 1.0])) => 2f64.ln() / 2.0, [0.125, 0.0];
        |x = [1e-9]| nn::binary_cross_entropy(x, &make_row(&[0.0])) => 1e-9, [1.0];
        |x = [1e-30]| nn::binary_cross_entropy(x, &make_row(&[1.0])) => 30.0 * 10f64.ln(), [-1e30];
        |x = [0.0, 1.0, 0.0, 1.0]| nn::binary_cross_entropy(x, &make_row(&[0.0, 1.0, 1.0, 0.0])) => 50.0, [0.25, -0.25, 0.0, 0.0];
    });
}

#[test]
fn the_gradient_through_a_subnormal_probability_is_finite() {
    let differentiate =
        compile(|x: &Row<Graph>| nn::binary_cross_entropy(&x.sigmoid(), &make_row(&[1.0])).grad(x));
    for logit in [-80.0, -88.0, -90.0, -99.0, -102.0, -200.0] {
        let gradient = differentiate.run(&make_row(&[logit]))[[0]];
        let upper_bound = if logit > -89.0 { -0.999 } else { 0.0 };
        assert!(
            (-1.001..=upper_bound).contains(&gradient),
            "{logit}: {gradient}"
        );
    }
}

#[test]
fn losses_and_products_do_not_overflow_midway() {
    check(cases! {
        |x = [3e19, 0.0, 0.0, 0.0]| nn::mse_loss(x, &make_row(&[0.0; 4])) => 2.25e38, [1.5e19, 0.0, 0.0, 0.0];
        |x = [0.0, 3e38, 0.0, 3e38]| nn::cross_entropy(&split_rows(x, 2), &make_labels(&[0, 0])) => 3e38, [-0.5, 0.5, -0.5, 0.5];
        |x = [3e38, -3e38]| nn::binary_cross_entropy_with_logits(x, &make_row(&[0.0, 1.0])) => 3e38, [0.5, -0.5];
        |x = [1e30, 1e30, 1e-30, -1e-30]| x.prod_all() => -1.0, [-1e-30, -1e-30, -1e30, 1e30];
        |x = [1e-30, 1e-13, 1e30]| x.prod_all() => 1e-13, [1e17, 1.0, 1e-43];
        |x = [1e30, 1e30, 0.0, 1e-30]| x.prod_all() => 0.0, [0.0, 0.0, 1e30, 0.0];
        |x = (*[[1e-30; 12], [1e30; 12]].as_flattened())| x.cumprod::<Axis<0>>().select::<Axis<0>>(23) => 1.0, [[1e30; 12], [1e-30; 12]].concat();
    });
    let x = tensor![1e-300f64, 1e-20, 1e300];
    assert!((x.cumprod::<Axis<0>>()[[2]] / 1e-20 - 1.0).abs() < 1e-15);
    assert!((x.prod_all().item() / 1e-20 - 1.0).abs() < 1e-15);
}

/// Attention of depth 1, of the first `query_count` elements to two keys and two values.
fn attend<B: Backend>(x: &Row<B>, query_count: usize) -> Row<B> {
    let get_part = |start, len| {
        x.slice::<Axis<0>>(start, Dyn(len))
            .reshape_dyn([1, 1, len, 1])
    };
    let (keys, values) = (get_part(query_count, 2), get_part(query_count + 2, 2));
    nn::attention(&get_part(0, query_count), &keys, &values, &Mask::none())
        .reshape_dyn([query_count])
}

#[test]
fn attention_scores_may_overflow() {
    let tail = (-30f64).exp();
    check(cases! {
        |x = [1e30, 1e30, 2e30, 3.0, 5.0]| attend(x, 1).sum_all() => 5.0, [0.0, 0.0, 0.0, 0.0, 1.0];
        |x = [-1e30, 1e30, 2e30, 3.0, 5.0]| attend(x, 1).sum_all() => 3.0, [0.0, 0.0, 0.0, 1.0, 0.0];
        |x = [0.0, 0.25, 0.0, 3e38, -1e38]| (attend(x, 1) * 2.0).sum_all() => 2e38, [5e37, 0.0, 0.0, 1.0, 1.0];
        |x = [1.0, 0.0, -30.0, 1.0, 0.0]| attend(x, 1).sum_all() => 1.0, [30.0 * tail, tail, -tail, 1.0, tail];
        |x = [0.0, f32::NAN, 1.0, 0.0, 4.0, 0.0]| attend(x, 2).select::<Axis<0>>(0) => 2.0, [1.0, 0.0, 0.0, 0.0, 0.5, 0.5];
    });
}

#[test]
fn a_row_that_is_masked_out_gets_a_zero_gradient() {
    type Tensor2d = Tensor<(Dyn, Dyn), f32, Graph>;
    let ops: [fn(&Tensor2d, &Row<Graph>) -> Tensor2d; 11] = [
        |x, _| x.softmax::<Axis<1>>(),
        |x, _| x.log_softmax::<Axis<1>>(),
        |x, weight| x.layer_norm(weight, weight, 1e-5),
        |x, weight| x.rms_norm(weight, 0.0),
        |x, _| BatchNorm::new_of(Dyn(4)).forward(&x.t()).t(),
        |x, _| x.cumprod::<Axis<1>>(),
        |x, _| split_rows(&x.prod::<Axis<1>>(), 4),
        |x, _| split_rows(&x.norm::<Axis<1>>(), 4),
        |x, _| split_rows(&x.var::<Axis<1>>(), 4),
        |x, _| split_rows(&x.std::<Axis<1>>(), 4),
        |x, _| split_rows(&x.logsumexp::<Axis<1>>(), 4),
    ];
    let differentiate = compile(move |inputs: &(Tensor2d, Row<Graph>), index: &usize| {
        let y = ops[*index](&inputs.0, &inputs.1);
        let is_kept = Tensor::from_fn_of(y.shape(), |[row, column]| row == 0 && column == 0);
        is_kept.where_(y, 0.0).sum_all().grad(inputs)
    });
    let inf = f32::INFINITY;
    let x = make_row(&[
        1.0,
        2.0,
        4.0,
        f32::NAN,
        1.0,
        2.0,
        -inf,
        -inf,
        -inf,
        inf,
        0.0,
        3e38,
    ]);
    for index in 0..ops.len() {
        let (gradient, weight_gradient) =
            differentiate.run(&(split_rows(&x, 4), ones([3])), &index);
        let gradient = gradient.to_vec();
        assert!(
            gradient[0].abs() > 0.0 && gradient[3..] == [0.0; 9],
            "op {index}: {gradient:?}"
        );
        assert!(
            weight_gradient.iter().all(|x| x.is_finite()),
            "op {index}: {weight_gradient}"
        );
    }
}

#[test]
fn batch_norm_keeps_its_statistics_in_a_wider_type() {
    let layer = BatchNorm::<Dyn, Heap, f16>::new_of(Dyn(1));
    let y = layer.forward(&split_rows(&make_row(&[-300.0, 300.0]), 2).cast());
    assert_eq!(y.cast::<f32>().to_vec(), [-1.0, 1.0]);
    assert_eq!(layer.running_var.get()[[0]], f16::from_f32(18000.9));

    let layer = BatchNorm::<Dyn, Heap, bf16>::new_of(Dyn(1));
    let y = layer.forward(&split_rows(&make_row(&[200.0, 201.0]), 2).cast());
    assert_eq!(y.cast::<f32>().to_vec(), [-1.0, 1.0]);

    let layer = BatchNorm::<Dyn>::new_of(Dyn(1));
    let _ = layer.forward(&split_rows(&make_row(&[-2e19, 4e19]), 2));
    assert_close("running_mean", &layer.running_mean.get().to_vec(), &[1e18]);
    assert_close("running_var", &layer.running_var.get().to_vec(), &[1.8e38]);
}

#[test]
fn batch_norm_with_stored_statistics_does_not_cancel() {
    fn normalize<B: Backend>(x: &Row<B>) -> Row<B> {
        let [mean, var, weight, bias] =
            [[17000.5, -3e38], [1e-6, 1e38], [1.0, 1.0], [0.125, 0.0]].map(|row| make_row(&row));
        let x = x.reshape_dyn([1, 2, 2]);
        x.batch_norm::<Axis<1>>([&mean, &var], [&weight, &bias], 0.0)
            .reshape_dyn([4])
    }
    let x = make_row(&[17000.5, 17001.0, 3e38, 0.0]);
    for y in [normalize(&x), compile(normalize::<Graph>).run(&x)] {
        assert_close("batch_norm", &y.to_vec(), &[0.125, 500.125, 6e19, 3e19]);
    }
}

#[test]
fn clipping_scales_gradients_of_any_magnitude() {
    fn check_clipping<T: Float>(element: f64, limit: f64) {
        let mut eager = (Tensor::<(Dyn,), T>::full_of([4096], T::from_f64(element)),);
        let mut compiled = eager.clone();
        let clip = compile(move |gradients: &mut (Tensor<(Dyn,), T, Graph>,)| {
            nn::clip_grad_norm(gradients, limit)
        });
        let norms = [
            nn::clip_grad_norm(&mut eager, limit),
            clip.run(&mut compiled),
        ];
        let tolerance =
            f64::from_primitive(T::epsilon()) * if size_of::<T>() == 2 { 0.5 } else { 8.0 };
        for (norm, (gradient,)) in norms.into_iter().zip([eager, compiled]) {
            assert!(
                (norm.item() / (64.0 * element) - 1.0).abs() <= tolerance,
                "{norm}"
            );
            let clipped = f64::from_primitive(gradient[[0]]);
            assert!(
                (clipped / (limit / 64.0) - 1.0).abs() <= tolerance,
                "{clipped:e}"
            );
        }
    }
    check_clipping::<f16>(60000.0, 0.1);
    check_clipping::<f32>(3e38, 1e-5);
    check_clipping::<f64>(1e300, 1e-20);
}
