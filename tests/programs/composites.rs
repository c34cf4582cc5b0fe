//! A function for each composite op.

use shapewise::Pad;
use shapewise::nn::{self, BatchNorm, KvCache, Mask};
use shapewise::prelude::*;

pub type Matrices<B = Heap> = Tensor<(Dyn, Dyn, Dyn), f64, B>;
type Composite = fn(&Matrices<Graph>, &Matrices<Graph>) -> Matrices<Graph>;

fn get_row(x: &Matrices<Graph>) -> Tensor<(Dyn,), f64, Graph> {
    x.select::<Axis<0>>(0).select::<Axis<0>>(0)
}

fn attend(x: &Matrices<Graph>, y: &Matrices<Graph>) -> Matrices<Graph> {
    let queries = [x, y].stack::<Axis<1>>();
    let keys = y.unsqueeze::<Axis<1>>();
    let mask = Mask::causal().keys(&x.select::<Axis<2>>(0).gt(-0.3));
    nn::attention(
        &nn::rotary(&queries, 50.0),
        &keys,
        &x.unsqueeze::<Axis<1>>(),
        &mask,
    )
    .sum::<Axis<1>>()
}

fn attend_with_cache(x: &Matrices<Graph>, y: &Matrices<Graph>) -> Matrices<Graph> {
    let [x, y] = [x, y].map(|x| x.unsqueeze::<Axis<1>>());
    let (batch, _, len, depth) = x.shape();
    let mut cache = KvCache::new((batch, One, depth), 2 * len.0 + 1);
    (cache.attend(&x, &y, &x) + cache.attend(&y, &x, &y)).squeeze::<Axis<1>>()
}

fn convolve(x: &Matrices<Graph>, y: &Matrices<Graph>) -> Matrices<Graph> {
    let weight = y
        .slice::<Axis<0>>(0, One)
        .slice::<Axis<1>>(0, Size::<2>)
        .slice::<Axis<2>>(0, Size::<3>)
        .unsqueeze::<Axis<0>>();
    x.unsqueeze::<Axis<1>>()
        .conv2d::<2, 1>(&weight)
        .max_pool2d_with::<2, 2, Slide<1, 1>, Slide<1, 1>>()
        .avg_pool2d_with::<2, 2, Slide<1, 1>, Slide<2, 0>>(false)
        .squeeze::<Axis<1>>()
}

/// The name of a kernel that the plan must have only without decomposition, and a function that uses it.
pub const COMPOSITES: &[(&str, Composite)] = &[
    ("square", |x, y| {
        x.square() + x.sign() + y.ceil() + y.trunc()
    }),
    ("rsqrt", |x, y| x.abs().rsqrt() + y.reciprocal()),
    ("expm1", |x, y| x.expm1() + (y * 1e-9).expm1() * 1e9),
    ("log1p", |x, y| x.abs().log1p() + (y * 1e-9).log1p() * 1e9),
    ("log2", |x, y| x.abs().log2() + y.abs().log10()),
    ("leaky_relu", |x, y| {
        x.relu() + y.leaky_relu(0.1) + x.clamp(-0.5, 0.7)
    }),
    ("sigmoid", |x, y| {
        (x * 9.0).sigmoid() + y.silu() + x.softplus() + y.tanh()
    }),
    ("gelu", |x, y| x.gelu() + y.gelu_tanh()),
    ("masked_fill", |x, y| {
        x.masked_fill(
            y.log().isnan() | (y / 0.0).isinf() & x.log().isfinite(),
            2.0,
        )
    }),
    ("remainder", |x, y| x.remainder(y) + x.floor_divide(y)),
    ("atan2", |x, y| {
        x.atan2(y) + x.hypot(y) + x.copysign(y) + x.logaddexp(y)
    }),
    ("mean", |x, y| {
        x * y.mean_keepdim::<Axis<1>>() + x.norm_keepdim::<Axis<2>>() + x / y
    }),
    ("var", |x, y| {
        x * x.var_keepdim::<Axis<1>>() + y.std_with::<Axis<0>>(1)
    }),
    ("log_sum", |x, y| {
        y * x.logsumexp_keepdim::<Axis<1>>() + x.max_keepdim::<Axis<0>>()
    }),
    ("count_nonzero", |x, y| {
        let y = y.relu();
        x * (y.count_nonzero_keepdim::<Axis<2>>().cast::<f64>()
            + y.any_keepdim::<Axis<0>>().cast::<f64>()
            + y.all_keepdim::<Axis<0>>().cast::<f64>())
    }),
    (" sort", |x, y| {
        x.sort::<Axis<1>>() * y.sort_descending::<Axis<2>>()
    }),
    ("pad", |x, _| {
        x.pad::<Axis<1>, 9, 2>(Pad::Reflect)
            .pad::<Axis<2>, 1, 8>(Pad::Replicate)
            .pad::<Axis<0>, 2, 1>(Pad::Constant(3.0))
    }),
    ("pad", |x, _| x.roll::<Axis<1>>(-11).repeat::<Axis<2>, 2>()),
    ("tril", |x, y| x.tril(-1) + y.triu(2)),
    ("add_to_view", |x, y| {
        slice!(x, .., 1.., ..).flip::<Axis<2>>() * y.diagonal().sum_all()
    }),
    ("cross", |x, y| {
        x.slice::<Axis<2>>(0, Dyn(3))
            .cross(y.slice::<Axis<2>>(1, Dyn(3)))
    }),
    ("inverse", |x, _| {
        (x.matmul(x.t()) + Tensor::eye_of(x.dim::<Axis<1>>())).inverse()
    }),
    ("cumprod_gradient", |x, y| {
        x.cumprod::<Axis<2>>() + y.prod_keepdim::<Axis<1>>()
    }),
    ("softmax", |x, y| {
        x.softmax::<Axis<2>>() + y.log_softmax::<Axes2<1, 2>>()
    }),
    ("layer_norm", |x, y| {
        x.layer_norm(&get_row(y), &get_row(x), 1e-3) + y.rms_norm(&get_row(x), 0.0)
    }),
    ("batch_statistic", |x, _| {
        BatchNorm::new_of(x.dim::<Axis<1>>()).forward(x)
    }),
    ("attention", attend),
    ("attention", attend_with_cache),
    ("unfold", convolve),
    ("mean_square", |x, y| x * nn::mse_loss(x, y)),
    ("log_loss", |x, y| {
        x * nn::binary_cross_entropy(&x.sigmoid(), &y.sigmoid())
            + nn::binary_cross_entropy_with_logits(x, &y.sigmoid())
    }),
];
