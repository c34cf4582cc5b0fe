use burn::tensor::ops::ConvOptions;
use burn::tensor::{Device, Tensor, TensorData, activation, module};
use worker::{Case, Job};

fn input<const RANK: usize>(case: &Case, index: usize) -> Tensor<RANK> {
    Tensor::from_data(
        TensorData::new(case.elements::<f32>(index), case.sizes::<RANK>(index)),
        &Device::flex(),
    )
}

/// `job!(case, |a: 2, b: 1| work)` names each input, with its rank. A clone shares its buffer.
macro_rules! job {
    ($case:ident, |$($name:ident: $rank:literal),*| $work:expr) => {{
        let mut index = 0..;
        let inputs = ($(input::<$rank>($case, index.next().unwrap()),)*);
        Job::new(inputs, |($($name,)*)| { $(let $name = $name.clone();)* ($work).into_data() }, |y| y.iter::<f64>().collect())
    }};
}

pub fn prepare(case: &Case) -> Option<Job> {
    match &*case.op {
        _ if case.double => None,
        "add" | "add_column" | "small_add" => job!(case, |a: 2, b: 2| a + b),
        "add_row" => job!(case, |a: 2, b: 1| a + b.unsqueeze()),
        "add_transposed" => job!(case, |a: 2, b: 2| a + b.transpose()),
        "exp" => job!(case, |a: 2| a.exp()),
        "tanh" => job!(case, |a: 2| a.tanh()),
        "gelu" => job!(case, |a: 2| activation::gelu(a)),
        "fused" => job!(case, |a: 2, b: 2, c: 2| (a * b + c).tanh() * 0.5),
        "sum" => job!(case, |a: 2| a.sum()),
        "sum_0" => job!(case, |a: 2| a.sum_dim(0)),
        "sum_1" => job!(case, |a: 2| a.sum_dim(1)),
        "max_1" => job!(case, |a: 2| a.max_dim(1)),
        "argmax_1" => job!(case, |a: 2| a.argmax(1)),
        "sum_0_2" => job!(case, |a: 3| a.sum_dim(0).sum_dim(2)),
        "softmax" => job!(case, |a: 2| activation::softmax(a, 1)),
        "layer_norm" => {
            job!(case, |a: 2, weight: 1, bias: 1| module::layer_norm(a, weight, Some(bias), 1e-5))
        }
        "transpose" => job!(case, |a: 2| a.transpose()),
        "channels_last" => job!(case, |a: 4| a.permute([0, 2, 3, 1])),
        "matmul" => job!(case, |a: 2, b: 2| a.matmul(b)),
        "matmul_transposed" => job!(case, |a: 2, b: 2| a.matmul(b.transpose())),
        "matvec" => job!(case, |a: 2, b: 1| a.matmul(b.unsqueeze_dim(1))),
        "batched" => job!(case, |a: 3, b: 3| a.matmul(b)),
        "conv3" => {
            job!(case, |x: 4, weight: 4| module::conv2d(x, weight, None, ConvOptions::new([1, 1], [1, 1], [1, 1], 1)))
        }
        "conv1" => {
            job!(case, |x: 4, weight: 4| module::conv2d(x, weight, None, ConvOptions::new([1, 1], [0, 0], [1, 1], 1)))
        }
        _ => None,
    }
}
