//! dfdx has no argmax, and its convolution needs nightly Rust.

use dfdx::prelude::*;
use worker::{Case, Job, widen};

fn input<S: Shape>(device: &Cpu, case: &Case, index: usize) -> Tensor<S, f32, Cpu> {
    let mut sizes = S::Concrete::default();
    (0..S::NUM_DIMS).for_each(|axis| sizes[axis] = case.shapes[index][axis]);
    device.tensor_from_vec(case.elements(index), S::from_concrete(&sizes).unwrap())
}

type One = (usize,);
type Two = (usize, usize);
type Three = (usize, usize, usize);
type Four = (usize, usize, usize, usize);

/// `job!(case, |a: Two, b: One| work)` names each input, with its shape. A clone shares its buffer.
macro_rules! job {
    ($case:ident, |$($name:ident: $shape:ty),*| $work:expr) => {{
        let (mut index, device) = (0.., Cpu::default());
        let inputs = ($(input::<$shape>(&device, $case, index.next().unwrap()),)*);
        Job::new(inputs, |($($name,)*)| { $(let $name = $name.clone();)* $work }, |y| widen(&y.as_vec()))
    }};
}

/// Its layers have static sizes. `layers` are the indices of the linear ones in the tuple.
macro_rules! train {
    ($case:ident, $batch:literal, $model:ty, $inputs:literal -> $outputs:literal, layers $($layer:tt)*) => {{
        let (device, mut index) = (Cpu::default(), 2..);
        let mut model = device.build_module::<$model, f32>();
        $(
            model.$layer.weight.copy_from(&$case.elements(index.next().unwrap()));
            model.$layer.bias.copy_from(&$case.elements(index.next().unwrap()));
        )*
        let (x, y) = (input::<Rank2<$batch, $inputs>>(&device, $case, 0), input::<Rank2<$batch, $outputs>>(&device, $case, 1));
        let (mut adam, mut gradient_buffer) = (dfdx::optim::Adam::new(&model, Default::default()), Some(model.alloc_grads()));
        worker::training(move |rate| {
            let loss = mse_loss(model.forward_mut(x.trace(gradient_buffer.take().unwrap())), y.clone());
            let value = loss.array();
            let gradients = gradient_buffer.insert(loss.backward());
            adam.cfg.lr = rate;
            adam.update(&mut model, gradients).unwrap();
            model.zero_grads(gradients);
            value
        })
    }};
}

type Small = (Linear<8, 32>, ReLU, Linear<32, 32>, ReLU, Linear<32, 4>);
type Large = (Linear<784, 256>, ReLU, Linear<256, 10>);

pub fn prepare(case: &Case) -> Option<Job> {
    match &*case.op {
        _ if case.double => None,
        "add" | "small_add" => job!(case, |a: Two, b: Two| a + b),
        "add_row" => job!(case, |a: Two, b: One| b.broadcast_like::<_, Axis<0>>(&a)
            + a),
        "add_column" => job!(case, |a: Two, b: One| b.broadcast_like::<_, Axis<1>>(&a)
            + a),
        "add_transposed" => job!(case, |a: Two, b: Two| a + b.permute::<_, Axes2<1, 0>>()),
        "exp" => job!(case, |a: Two| a.exp()),
        "tanh" => job!(case, |a: Two| a.tanh()),
        "gelu" => job!(case, |a: Two| a.accurate_gelu()),
        "fused" => job!(case, |a: Two, b: Two, c: Two| (a * b + c).tanh() * 0.5),
        "sum" => job!(case, |a: Two| a.sum::<(), _>()),
        "sum_0" => job!(case, |a: Two| a.sum::<_, Axis<0>>()),
        "sum_1" => job!(case, |a: Two| a.sum::<_, Axis<1>>()),
        "max_1" => job!(case, |a: Two| a.max::<_, Axis<1>>()),
        "sum_0_2" => job!(case, |a: Three| a.sum::<_, Axes2<0, 2>>()),
        "softmax" => job!(case, |a: Two| a.softmax::<Axis<1>>()),
        "layer_norm" => job!(case, |a: Two, weight: One, bias: One| {
            let [weight, bias] = [weight, bias].map(|row| row.broadcast_like::<_, Axis<0>>(&a));
            a.normalize::<Axis<1>>(1e-5) * weight + bias
        }),
        "transpose" => job!(case, |a: Two| a.permute::<_, Axes2<1, 0>>().contiguous()),
        "channels_last" => job!(case, |a: Four| a
            .permute::<_, Axes4<0, 2, 3, 1>>()
            .contiguous()),
        "matmul" => job!(case, |a: Two, b: Two| a.matmul(b)),
        "matmul_transposed" => job!(case, |a: Two, b: Two| a
            .matmul(b.permute::<_, Axes2<1, 0>>())),
        "batched" => job!(case, |a: Three, b: Three| a.matmul(b)),
        "train_mlp" => match case.shapes.concat()[..] {
            [1, 8, 1, 4, 32, 8, 32, 32, 32, 32, 4, 32, 4] => {
                train!(case, 1, Small, 8 -> 4, layers 0 2 4)
            }
            [32, 8, 32, 4, 32, 8, 32, 32, 32, 32, 4, 32, 4] => {
                train!(case, 32, Small, 8 -> 4, layers 0 2 4)
            }
            [64, 784, 64, 10, 256, 784, 256, 10, 256, 10] => {
                train!(case, 64, Large, 784 -> 10, layers 0 2)
            }
            _ => None,
        },
        _ => None,
    }
}
