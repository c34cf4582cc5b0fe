//! An element that is not selected contributes exactly 0, whatever its value or derivative.

use shapewise::nn;
use shapewise::prelude::*;

type Tensor1d<B = Graph> = Tensor<(Dyn,), f64, B>;
type Matrix = Tensor<(Dyn, Dyn), f64, Graph>;
type Scalar = Tensor<(), f64, Graph>;

const INFINITY: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

/// The gradient of `loss`, and that of the gradient's sum.
fn differentiate_twice(loss: &'static dyn Loss, x: &[f64]) -> [Vec<f64>; 2] {
    let differentiate = compile(move |x: &Tensor1d| {
        let first = loss(x).grad(x);
        [first.clone(), first.sum_all().grad(x)]
    });
    differentiate
        .run(&Tensor1d::<Heap>::from(x.to_vec()))
        .map(|gradient| gradient.to_vec())
}

trait Loss: Fn(&Tensor1d) -> Scalar + Send + Sync {}

impl<F: Fn(&Tensor1d) -> Scalar + Send + Sync> Loss for F {}

fn leak(loss: impl Loss + 'static) -> &'static dyn Loss {
    Box::leak(Box::new(loss))
}

/// Zeros must be exact.
#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64], case: &str) {
    let is_close = |(a, e): (&f64, &f64)| (a - e).abs() <= 1e-12 * e.abs();
    assert!(
        actual.len() == expected.len() && actual.iter().zip(expected).all(is_close),
        "{case}: expected {expected:?}, got {actual:?}"
    );
}

fn make_mask(values: &[bool]) -> Tensor<(Dyn,), bool, Graph> {
    Tensor::from_slice([values.len()], values).unwrap()
}

fn make_indices(values: &[i64]) -> Tensor<(Dyn,), i64, Graph> {
    Tensor::from_slice([values.len()], values).unwrap()
}

#[test]
fn an_unselected_element_contributes_zero_through_any_elementwise_op() {
    let ops: &[fn(&Tensor1d) -> Tensor1d] = &[
        |x| x.sqrt(),
        |x| x.log(),
        |x| x.rsqrt(),
        |x| x.sin() / x,
        |x| x.pow(1.5),
        |x| x.pow(x),
        |x| x.exp().exp(),
        |x| x.log().square().sqrt().tanh(),
        |x| (x * 0.1).asin() * x.abs(),
        |x| x.flip::<Axis<0>>().log().flip::<Axis<0>>().gelu() * x,
        |x| x.atan2(x.log()).hypot(x.sqrt()),
        |x| x.sqrt().cast::<f32>().cast::<f64>(),
    ];
    // Each takes the first of two elements.
    let selections: &[fn(&Tensor1d) -> Scalar] = &[
        |y| make_mask(&[true, false]).where_(y, 0.0).sum_all(),
        |y| make_mask(&[false, true]).where_(7.0, y).sum_all(),
        |y| y.masked_fill(make_mask(&[false, true]), 1.0).sum_all(),
        |y| slice!(y, ..1).sum_all(),
        |y| y.select::<Axis<0>>(0),
        |y| y.index_select::<Axis<0>>(make_indices(&[0])).sum_all(),
        |y| y.gather::<Axis<0>>(make_indices(&[0])).sum_all(),
        |y| {
            y.update_slice::<Axis<0>>(1, &Tensor1d::zeros_of([1]))
                .sum_all()
        },
        |y| y.reshape_dyn([1, 2]).tril(0).sum_all(),
    ];
    for (op_index, &op) in ops.iter().enumerate() {
        let expected =
            differentiate_twice(leak(move |x: &Tensor1d| op(x).sum_all().pow(3.0)), &[2.0]);
        for (selection_index, &select) in selections.iter().enumerate() {
            let offset = [0.0, 7.0, 1.0].get(selection_index).copied().unwrap_or(0.0);
            let loss = leak(move |x: &Tensor1d| (select(&op(x)) - offset).pow(3.0));
            // The first selection gets every value, and the others one each.
            let values = [-1.0, 0.0, NAN, 1e-320, 700.0, 1e300, INFINITY, -INFINITY];
            let count = if selection_index == 0 {
                values.len()
            } else {
                1
            };
            for &value in values.iter().cycle().skip(selection_index % 3).take(count) {
                let case = format!("op {op_index}, selection {selection_index}, value {value}");
                for (actual, expected) in differentiate_twice(loss, &[2.0, value])
                    .iter()
                    .zip(&expected)
                {
                    assert_close(actual, &[expected[0], 0.0], &case);
                }
            }
        }
    }
}

#[test]
fn an_element_that_a_comparison_discards_contributes_zero() {
    let losses: [fn(&Tensor1d) -> Scalar; 6] = [
        |x| x.log().relu().sum_all(),
        |x| x.log().clamp(-100.0, 100.0).sum_all(),
        |x| x.log().maximum(-100.0).sum_all(),
        |x| -(-x.log()).minimum(100.0).sum_all(),
        |x| x.log().max_all(),
        |x| x.log().topk::<Axis<0>>(Size::<1>).0.sum_all(),
    ];
    for (index, loss) in losses.into_iter().enumerate() {
        let [first, second] = differentiate_twice(leak(loss), &[2.0, 0.0]);
        assert_close(&first, &[0.5, 0.0], &format!("case {index}"));
        assert_close(&second, &[-0.25, 0.0], &format!("case {index}"));
    }
}

#[test]
fn an_unselected_row_adds_nothing_to_shared_parameters() {
    let layers: &[fn(&Matrix, &Matrix) -> Matrix] = &[
        |x, w| x * w.select::<Axis<0>>(0),
        |x, w| (x / w.sum_all()).exp(),
        |x, w| x.matmul(w).tanh().matmul(w.t()),
        |x, w| einsum!("ij,jk->ik", x, w),
        |x, w| (x + w.select::<Axis<0>>(0)).softmax::<Axis<1>>(),
        |x, w| x.layer_norm(&w.select::<Axis<0>>(0), &w.select::<Axis<0>>(1), 0.1),
        |x, w| x * (x * w.sum_all()).norm_keepdim::<Axis<1>>(),
        |x, w| x * (x * w.sum_all()).logsumexp_keepdim::<Axis<1>>(),
        |x, w| (x * w.sum_all()).cumprod::<Axis<1>>(),
        |x, w| {
            let rows = x.sizes()[0];
            let queries = x.reshape_dyn([1, 1, rows, 2]);
            let keys = w.reshape_dyn([1, 1, 2, 2]);
            nn::attention(&queries, &keys, &keys, &nn::Mask::none()).reshape_dyn([rows, 2])
        },
        |x, w| {
            let rows = x.sizes()[0];
            let filters = w.reshape_dyn([2, 1, 2]);
            x.reshape_dyn([rows, 1, 2])
                .conv1d::<1, 0>(filters)
                .reshape_dyn([rows, 2])
        },
    ];
    // The weights, and then rows of two elements, of which only the first is selected.
    let selected = [0.3, -0.7, 0.2, 0.9, 0.5, -1.5];
    for (index, &layer) in layers.iter().enumerate() {
        let loss = leak(move |all: &Tensor1d| {
            let rows = all.len() / 2 - 2;
            let y = layer(
                &slice!(all, 4..).reshape_dyn([rows, 2]),
                &slice!(all, ..4).reshape_dyn([2, 2]),
            );
            match rows {
                1 => y.square().sum_all(),
                _ => make_mask(&[true, false])
                    .unsqueeze::<Axis<1>>()
                    .where_(y, 0.0)
                    .square()
                    .sum_all(),
            }
        });
        let expected = differentiate_twice(loss, &selected);
        for row in [[NAN, 1.0], [INFINITY, -INFINITY]] {
            let actual = differentiate_twice(loss, &[&selected[..], &row].concat());
            for (order, (actual, expected)) in (1..).zip(actual.iter().zip(&expected)) {
                let case = format!("layer {index}, row {row:?}, derivative {order}");
                assert_close(actual, &[&expected[..], &[0.0; 2]].concat(), &case);
            }
        }
    }
}

#[test]
fn an_ignored_label_and_a_custom_rule_contribute_zero() {
    let loss =
        leak(|x: &Tensor1d| nn::cross_entropy(&x.reshape_dyn([2, 2]), &make_indices(&[0, -100])));
    let [first, _] = differentiate_twice(loss, &[1.0, 1.0, -INFINITY, -INFINITY]);
    assert_close(&first, &[-0.5, 0.5, 0.0, 0.0], "cross_entropy");

    let loss = leak(|x: &Tensor1d| {
        let root = x
            .sqrt()
            .with_gradient(x, |x, gradient| gradient * x.rsqrt() * 0.5);
        x.gt(0.0).where_(root, 0.0).sum_all()
    });
    assert_close(
        &differentiate_twice(loss, &[4.0, -1.0])[0],
        &[0.25, 0.0],
        "with_gradient",
    );
}

#[test]
fn a_nan_in_the_selected_branch_reaches_the_gradient() {
    type Branch = fn(&Tensor1d) -> Tensor1d;
    let cases: [(Branch, f64); 5] = [
        (|x| x.sqrt(), -1.0),
        (|x| x.sqrt() * 0.0, -1.0),
        // The gradient that reaches `sqrt` or `log` is 0, but the true derivative is 1.
        (|x| x.sqrt().square(), 0.0),
        (|x| x.log().exp(), 0.0),
        (
            |x| {
                x.reshape_dyn([2, 1])
                    .matmul(slice!(x, 1..).reshape_dyn([1, 1]))
                    .reshape_dyn([2])
            },
            NAN,
        ),
    ];
    for (index, (op, value)) in cases.into_iter().enumerate() {
        let loss = leak(move |x: &Tensor1d| make_mask(&[true, false]).where_(op(x), 0.0).sum_all());
        let [first, _] = differentiate_twice(loss, &[value, 1.0]);
        assert!(first.iter().any(|x| x.is_nan()), "case {index}: {first:?}");
    }
}

#[test]
fn a_gradient_that_is_zero_at_a_minimum_keeps_its_derivative() {
    let loss = leak(|x: &Tensor1d| {
        let y = x
            .log()
            .reshape_dyn([2, 1])
            .matmul(Matrix::ones_of([1, 1]))
            .reshape_dyn([2]);
        x.gt(0.0).where_(y, 0.0).square().sum_all()
    });
    assert_eq!(
        differentiate_twice(loss, &[1.0, -1.0]),
        [[0.0, 0.0], [2.0, 0.0]]
    );
}

#[test]
fn a_classifier_with_dropout_has_no_guards_around_its_matmuls() {
    let step = |weights: &[Matrix; 2], dropout: &nn::Dropout<Graph>| {
        let hidden = dropout.forward(&weights[0].matmul(&weights[1]).relu());
        nn::cross_entropy(&hidden.matmul(&weights[1]), &make_indices(&[0, 1])).grad(weights)
    };
    let weights = [1, 2].map(|seed| Tensor::randn_of([2, 2], seed));
    let dropout = nn::Dropout::new(0.5, &nn::Init::seeded(0));
    let plan = compile(step).plan(&weights, &dropout).to_string();
    // The one guard is that of `log_softmax`, for ignored labels.
    assert_eq!(plan.matches("discard").count(), 1, "{plan}");
}
