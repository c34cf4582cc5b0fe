//! Generic code, with exactly the bounds that the manual specifies.

use shapewise::prelude::*;

/// One bound beyond `Dim`.
fn attention<
    Batch: Dim,
    Seq: Dim,
    Embed: Factors<Heads, Depth>,
    Heads: Dim,
    Depth: Dim,
    B: Backend,
>(
    [q, k, v]: [&Tensor<shape![Batch, Seq, Embed], f32, B>; 3],
    (_, depth): (Heads, Depth),
) -> Tensor<shape![Batch, Seq, Embed], f32, B> {
    let [q, k, v] = [q, k, v].map(|x| rearrange!(x, "b s (h d) -> b h s d", h = Heads, d = Depth));
    let scores = q.matmul(k.t()) / (depth.size() as f32).sqrt();
    let mixed = einsum!("bhqk,bhkd->bqhd", scores.softmax::<Axis<-1>>(), v);
    mixed.merge::<Heads, Embed>()
}

#[test]
fn attention_with_equal_keys_averages_the_values_on_each_backend() {
    let values = Tensor::<shape![1, 3, 4]>::arange();
    let (keys, heads) = (Tensor::ones(), (Size::<2>, Size::<2>));
    let expected = tensor![4.0, 5.0, 6.0, 7.0].broadcast(values.shape());
    assert!(attention([&values, &keys, &values], heads).allclose(&expected, 1e-5));
    let (values, keys) = (values.to::<Inline>(), keys.to());
    assert!(attention([&values, &keys, &values], heads).allclose(&expected, 1e-5));
}

fn layer_norm<S: Shape, T: Float, B: Backend>(
    x: &Tensor<S, T, B>,
    weight: &Tensor<S::Row, T, B>,
) -> Tensor<S, T, B> {
    let centred = x - x.mean_keepdim::<Axis<-1>>();
    &centred / centred.square().mean_keepdim::<Axis<-1>>().sqrt() * weight
}

#[test]
fn layer_norm_over_any_shape_needs_no_bound() {
    assert_eq!(
        layer_norm(&tensor![1.0, 3.0], &tensor![1.0, 5.0]),
        [-1.0, 5.0]
    );
    assert_eq!(
        layer_norm(&tensor![[[9.0, 1.0]]], &tensor![2.0, 2.0]),
        [[[2.0, -2.0]]]
    );
}

fn linear<N: Dim, In: Dim, Out: Dim, T: Number, B: Backend>(
    x: &Tensor<(N, In), T, B>,
    weight: &Tensor<(Out, In), T, B>,
    bias: &Tensor<(Out,), T, B>,
) -> Tensor<(N, Out), T, B> {
    x.matmul(weight.t()) + bias
}

#[test]
fn a_linear_layer_needs_no_bound() {
    assert_eq!(
        linear(&tensor![[1, 2]], &tensor![[3, 4]], &tensor![100]),
        [[111]]
    );
}

macro_rules! k_means_step {
    ($points:ident, $centres:ident) => {{
        let differences = $points.unsqueeze::<Axis<1>>() - $centres;
        let nearest = differences
            .square()
            .sum::<Axis<2>>()
            .argmin_keepdim::<Axis<1>>();
        let members = nearest
            .eq(Tensor::<_, i64>::arange_of(($centres.shape().0,)))
            .cast::<f32>()
            .t();
        members.matmul($points) / members.sum_keepdim::<Axis<1>>()
    }};
}

fn k_means_step<N: Dim, K: Dim, D: Dim>(
    points: &Tensor<(N, D)>,
    centres: &Tensor<(K, D)>,
) -> Tensor<(K, D)> {
    k_means_step!(points, centres)
}

fn const_k_means_step<const N: usize, const K: usize, const D: usize>(
    points: &Tensor<shape![const N, const D]>,
    centres: &Tensor<shape![const K, const D]>,
) -> Tensor<shape![const K, const D]> {
    k_means_step!(points, centres)
}

#[test]
fn k_means_needs_no_bound() {
    let (points, centres) = (
        tensor![[0.0, 0.0], [0.0, 2.0], [9.0, 9.0]],
        tensor![[1.0, 1.0], [5.0, 5.0]],
    );
    assert_eq!(
        k_means_step(&points.to_dyn(), &centres.to_dyn()),
        [[0.0, 1.0], [9.0, 9.0]]
    );
    assert_eq!(
        const_k_means_step(&points, &centres),
        [[0.0, 1.0], [9.0, 9.0]]
    );
}

/// One bound beyond `Dim`.
fn append_to_cache<
    Heads: Dim,
    Past: Dim + AddDim<New, Out = All>,
    New: Dim,
    All: Dim,
    Depth: Dim,
>(
    cache: &Tensor<(Heads, Past, Depth)>,
    keys: &Tensor<(Heads, New, Depth)>,
) -> Tensor<(Heads, All, Depth)> {
    cache.concat::<Past>(keys)
}

#[test]
fn a_cache_grows_with_one_bound() {
    let key = Tensor::<shape![2, 1, 3]>::ones();
    let fixed: Tensor<shape![2, 3, 3]> = append_to_cache(&append_to_cache(&key, &key), &key);
    let growing = (0..3).fold(zeros((Size::<2>, Dyn(0), Size::<3>)), |cache, _| {
        append_to_cache(&cache, &key)
    });
    assert_eq!(growing.to_dyn(), fixed.to_dyn());
}

fn smooth<N: Dim, In: Dim, Out: Dim>(
    x: &Tensor<shape![N, In, 8]>,
    weight: &Tensor<shape![Out, In, 3]>,
) -> Tensor<shape![N, Out, 4]> {
    x.conv1d::<1, 1>(weight).max_pool1d::<2, 2>()
}

#[test]
fn generic_batches_and_channels_of_a_convolution_need_no_bound() {
    assert_eq!(
        smooth(&ones((One, Dyn(2), Size)), &ones((One, Dyn(2), Size))),
        [[[6.0; 4]]]
    );
}
