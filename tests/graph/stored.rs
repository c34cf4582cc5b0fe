//! Files that version 0.1.0 wrote. They must load unchanged in every later version, so never regenerate them.

use shapewise::io::{self, ArrayReader};
use shapewise::nn::{BatchNorm, Dropout, Init, Linear};
use shapewise::prelude::*;
use shapewise::{Complex64, bf16};

fn get_path(name: &str) -> String {
    format!("{}/tests/graph/stored/{name}", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn arrays_load_unchanged() {
    let floats = tensor![[0.5f32, -2.0], [f32::INFINITY, 1e-40]];
    let halves = tensor![1.5, -3.0].cast::<bf16>();
    let complex = tensor![Complex64::new(1.0, -2.0)];
    for (file, name, expected) in [
        ("floats.npy", "", AnyTensor::from(floats.clone())),
        ("arrays.npz", "floats", floats.clone().into()),
        ("arrays.npz", "complex", complex.clone().into()),
        ("arrays.safetensors", "floats", floats.clone().into()),
        ("arrays.safetensors", "halves", halves.clone().into()),
    ] {
        let file = ArrayReader::open(get_path(file)).unwrap();
        assert_eq!(file.get::<AnyTensor>(name).unwrap(), expected);
    }
}

#[derive(Module)]
struct Net<B: Backend = Heap> {
    layer: Linear<dim![3], dim![2], B>,
    norm: BatchNorm<dim![2], B>,
    dropout: Dropout<B>,
    epoch: usize,
}

#[test]
fn training_resumes_as_it_did() {
    let init = &Init::blank();
    let mut net = Net {
        layer: Linear::new(init),
        norm: BatchNorm::new(),
        dropout: Dropout::new(0.5, init),
        epoch: 9,
    };
    let mut adam = Adam::new(0.0);
    net.load(get_path("net.safetensors")).unwrap();
    adam.load_for(&net, get_path("adam.safetensors")).unwrap();
    assert_eq!((net.epoch, adam.steps()), (9, 3));

    let step = compile(
        |net: &mut Net<Graph>, adam: &mut Adam<Graph>, x: &Tensor<shape![4, 3], f32, Graph>| {
            let y = net
                .dropout
                .forward(&net.norm.forward(&net.layer.forward(x)));
            adam.step(net, &y.tanh().sum_all().grad(net));
        },
    );
    for _ in 0..3 {
        step.run(&mut net, &mut adam, &Tensor::<shape![4, 3]>::arange().sin());
    }
    let expected: Tensor<shape![2, 3]> = io::load(get_path("resumed_weight.npy")).unwrap();
    assert!(net.layer.weight.allclose(&expected, 1e-4));
}
