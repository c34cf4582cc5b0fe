//! Functions that a seed generates.

use shapewise::prelude::*;
use shapewise::rand::rngs::Xoshiro256PlusPlus;
use shapewise::rand::{RngExt, SeedableRng};

pub type Tensor3d<B = Heap> = Tensor<(Dyn, Dyn, Dyn), f64, B>;

/// Each op reads any of the latest values, so there are chains, fan-out, common subexpressions and dead code. It may also
/// replace the inputs.
pub fn apply_random_graph<B: Backend>(
    seed: u64,
    inputs: &mut [Tensor3d<B>; 2],
    weight: &Tensor3d<B>,
) -> Vec<Tensor3d<B>> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let (shape, [_, rows, columns]) = (
        inputs[0].shape(),
        [0, 1, 2].map(|axis| inputs[0].sizes()[axis]),
    );
    let mut values = [&inputs[..], &[Tensor3d::randn_of(shape, seed)]].concat();
    for _ in 0..rng.random_range(1..60) {
        let mut pick = || {
            &values[values.len()
                - 1
                - rng
                    .random_range(0..values.len())
                    .min(rng.random_range(0..6))]
        };
        let (a, b, c) = (pick(), pick(), pick());
        let row = weight.select::<Axis<0>>(0).select::<Axis<0>>(0);
        let next = match rng.random_range(0..24) {
            0 | 1 => a + b,
            2 | 3 => (a * b).tanh(),
            4 => (a - 0.5).relu(),
            5 => a.gt(b).where_(c, 1.0),
            6 => a + &row,
            7 => a
                .cast::<f32>()
                .cast::<f64>()
                .clamp(-1.0, 1.0)
                .lt(0.3)
                .cast(),
            8 => b + a.tanh().mean_keepdim::<Axis<2>>(),
            9 => b - a.mean_keepdim::<Axes2<0, 1>>(),
            10 => b + (a * c).max_keepdim::<Axis<1>>().tanh(),
            11 => b + (a - c).mean_all(),
            12 => (a.matmul(weight.select::<Axis<0>>(0)) + &row).tanh(),
            13 => a.matmul(weight.select::<Axis<0>>(1).t()) / columns as f64 + b,
            14 => a.matmul(b.t().matmul(c).tanh()).tanh(),
            15 => (a + b).softmax::<Axis<2>>(),
            16 => (a + b).layer_norm(&row, &row, 0.1),
            17 => a.flip::<Axis<1>>(),
            18 => a.t().reshape_dyn(shape),
            19 => a.t().contiguous().t() - b,
            20 => {
                a.update_slice::<Axis<1>>((rows / 2) as i64, &b.slice::<Axis<1>>(0, Dyn(rows / 3)))
            }
            21 => a.slice::<Axis<0>>(0, One).expand(shape),
            22 => {
                let filters = Tensor::<_, f64, B>::randn_of([rows, rows, 3], 4);
                (a.conv1d::<1, 1>(filters) + b).tanh()
            }
            _ => a.roll::<Axis<2>>(1) * 0.5,
        };
        values.push(next);
    }
    let mut pick = || {
        values[values.len()
            - 1
            - rng
                .random_range(0..values.len())
                .min(rng.random_range(0..8))]
        .clone()
    };
    let results = vec![pick(), pick()];
    *inputs = [
        pick(),
        if seed.is_multiple_of(2) {
            inputs[1].update_slice::<Axis<0>>(0, &pick().slice::<Axis<0>>(0, Dyn(1)))
        } else {
            inputs[0].clone()
        },
    ];
    results
}

/// Like `apply_random_graph`, but it reads no size, and most of its ops are composites.
pub fn apply_symbolic_graph<B: Backend>(seed: u64, inputs: &[Tensor3d<B>; 2]) -> Tensor3d<B> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let row = inputs[1].mean::<Axes2<0, 1>>();
    let mut values = inputs.to_vec();
    for _ in 0..rng.random_range(1..25) {
        let [a, b] =
            [(); 2].map(|()| &values[values.len() - 1 - rng.random_range(0..values.len().min(5))]);
        values.push(match rng.random_range(0..16) {
            0 => a.gelu() + b.silu(),
            1 => (a * b).sigmoid() - b.softplus(),
            2 => a.layer_norm(&row, &row, 0.1) + b.rms_norm(&row, 0.1),
            3 => a.softmax::<Axis<2>>() + b.log_softmax::<Axis<1>>(),
            4 => a / (b.var_keepdim::<Axis<1>>() + 1.0),
            5 => a - b.logsumexp_keepdim::<Axes2<0, 2>>(),
            6 => a.hypot(b.square() + 1.0).log1p(),
            7 => a.tril(1) + b.roll::<Axis<1>>(2),
            8 => a.matmul(b.t().matmul(a).tanh()).tanh(),
            9 => a.flip::<Axis<0>>() + b.zeros_like(),
            10 => a + b.arange_along::<Axis<2>>().cast::<f64>().cos(),
            11 => slice!(a, .., 1..).concat::<Axis<1>>(slice!(b, .., ..1)),
            12 => slice!(
                a.pad::<Axis<2>, 2, 0>(shapewise::Pad::Reflect),
                ..,
                ..,
                ..-2
            ),
            13 => {
                let [queries, keys] = [a, b].map(|x| x.unsqueeze::<Axis<1>>());
                shapewise::nn::attention(&queries, &keys, &keys, &shapewise::nn::Mask::causal())
                    .squeeze::<Axis<1>>()
            }
            14 => a.cumsum::<Axis<1>>() / b.size_tensor::<Axis<1>>().cast::<f64>(),
            _ => a.update_slice::<Axis<0>>(0, &slice!(b, -1..)),
        });
    }
    values.pop().unwrap()
}
