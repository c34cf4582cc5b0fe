use ndarray::{Array2, Axis as NdAxis};
use shapewise::prelude::*;

const INF: f32 = f32::INFINITY;

fn assert_close<'a>(actual: &Tensor<impl Shape, f64>, expected: impl IntoIterator<Item = &'a f64>) {
    let expected: Tensor<_, f64> = expected.into_iter().copied().collect();
    assert!(
        actual
            .reshape_dyn([actual.len()])
            .allclose(&expected, 1e-10),
        "expected {expected}, got {actual}"
    );
}

fn make_tensor_and_array() -> (Tensor<shape![37, 53], f64>, Array2<f64>) {
    let x = Tensor::<shape![53, 37], f64>::randn(3).t();
    (
        x.clone(),
        Array2::from_shape_vec((37, 53), x.to_vec()).unwrap(),
    )
}

#[test]
fn a_large_mean_does_not_reduce_the_accuracy_of_the_variance() {
    assert!((tensor![10000.0, 10001.0, 10002.0].var_all().item() - 0.6667).abs() < 1e-4);
}

#[test]
fn statistics_agree_with_ndarray() {
    let (x, array) = make_tensor_and_array();
    assert_close(&x.var::<Axis<0>>(), &array.var_axis(NdAxis(0), 0.0));
    assert_close(&x.std_with::<Axis<1>>(1), &array.std_axis(NdAxis(1), 1.0));
    assert_close(&x.prod::<Axis<0>>(), &array.product_axis(NdAxis(0)));
    assert_close(
        &x.norm_keepdim::<Axis<1>>(),
        &array.pow2().sum_axis(NdAxis(1)).sqrt(),
    );
    assert_close(
        &x.logsumexp::<Axis<0>>(),
        &array.exp().sum_axis(NdAxis(0)).ln(),
    );
    assert_close(&x.logsumexp_all(), &[array.exp().sum().ln()]);
    assert_close(
        &x.log_softmax::<Axis<1>>(),
        &(&array - array.exp().sum_axis(NdAxis(1)).ln().insert_axis(NdAxis(1))),
    );
}

#[test]
fn cumulative_ops_agree_with_ndarray() {
    let (x, array) = make_tensor_and_array();
    let accumulate = |axis, f: fn(&f64, &mut f64)| {
        let mut array = array.clone();
        array.accumulate_axis_inplace(NdAxis(axis), f);
        array
    };
    assert_close(&x.cumsum::<Axis<0>>(), &accumulate(0, |last, x| *x += last));
    assert_close(&x.cumsum::<Axis<1>>(), &accumulate(1, |last, x| *x += last));
    assert_close(
        &x.narrow::<Axis<0>, dim![0], dim![36]>()
            .cumprod::<Axis<1>>(),
        accumulate(1, |last, x| *x *= last).iter().take(36 * 53),
    );
    assert_eq!(
        full([2], 16_777_216.0)
            .concat::<Axis<0>>(ones([8]))
            .cumsum::<Axis<0>>()[[9]],
        33_554_440.0
    );
    assert_eq!(zeros([3, 0]).cumsum::<Axis<1>>().sizes(), [3, 0]);
}

#[test]
fn empty_and_infinite_inputs_give_what_pytorch_gives() {
    let empty = zeros([0]);
    assert_eq!(
        [
            empty.prod_all().item(),
            empty.norm_all().item(),
            empty.logsumexp_all().item()
        ],
        [1.0, 0.0, -INF]
    );
    assert_eq!(
        [empty.any_all().item(), empty.all_all().item()],
        [false, true]
    );
    assert!(empty.var_all().item().is_nan() && ones([1]).var_with::<Axis<0>>(1).item().is_nan());
    assert_eq!(
        tensor![[-INF, -INF], [INF, 0.0]].logsumexp::<Axis<1>>(),
        [-INF, INF]
    );
    assert!((tensor![3e30, 4e30].norm_all().item() / 5e30 - 1.0).abs() < 1e-6);
}

fn apply_rms_norm<S: Shape>(x: &Tensor<S>, weight: &Tensor<S::Row>) -> Tensor<S> {
    x.rms_norm(weight, 0.0)
}

#[test]
fn norms_take_strided_weights_and_generic_shapes() {
    let weight = tensor![1.0, 2.0].flip::<Axis<0>>();
    assert_eq!(
        apply_rms_norm(&tensor![[[3.0, -3.0]]], &weight),
        [[[2.0, -1.0]]]
    );
    assert_eq!(
        tensor![[1.0, 5.0], [3.0, 1.0]]
            .t()
            .layer_norm(&weight, &weight, 0.0),
        [[0.0, 2.0], [4.0, 0.0]]
    );
}

#[test]
fn linspace_includes_both_endpoints() {
    assert_eq!(
        Tensor::<shape![5]>::linspace(0.1, 0.7)
            .flip::<Axis<0>>()
            .step_by::<Axis<0>, 4>(),
        [0.7, 0.1]
    );
    assert_eq!(
        Tensor::<shape![5]>::linspace(-1.0, 1.0),
        [-1.0, -0.5, 0.0, 0.5, 1.0]
    );
    assert_eq!(Tensor::<shape![1]>::linspace(3.0, 9.0), [3.0]);
}

#[test]
fn random_tensors_have_their_distribution_on_every_backend() {
    let (normal, flat) = (randn([100_000], 5), uniform([100_000], 5));
    assert!(normal.mean_all().item().abs() < 0.02 && (normal.var_all().item() - 1.0).abs() < 0.02);
    assert!(
        (flat.mean_all().item() - 0.5).abs() < 0.01
            && (flat.var_all().item() * 12.0 - 1.0).abs() < 0.02
    );
    assert_eq!(
        Tensor::<shape![10_000], shapewise::bf16>::rand(1)
            .max_all()
            .item()
            .to_f32(),
        255.0 / 256.0
    );
    assert_eq!(Vector::<4>::randn(5).to_array(), normal.to_vec()[..4]);
}
