//! Saving, loading and resuming.

use shapewise::io::{ArrayReader, ArrayWriter, Format};
use shapewise::nn::{BatchNorm, Dropout, Init, Linear, cross_entropy};
use shapewise::prelude::*;

#[derive(Module)]
struct Net<B: Backend = Heap> {
    layers: [Linear<dim![40], dim![40], B>; 2],
    norm: BatchNorm<dim![40], B>,
    dropout: Dropout<B>,
}

fn make_net(init: &Init) -> Net {
    Net {
        layers: [Linear::new(init), Linear::new(init).without_bias()],
        norm: BatchNorm::new(),
        dropout: Dropout::new(0.5, init),
    }
}

fn train(net: &mut Net, adam: &mut AdamW, steps: usize) -> Vec<f32> {
    let step = compile(|net: &mut Net<Graph>, adam: &mut AdamW<Graph>| {
        let x = net
            .norm
            .forward(&net.layers[0].forward(&Tensor::<shape![16, 40], _, _>::randn(1)));
        let loss = cross_entropy(
            &net.layers[1].forward(&net.dropout.forward(&x)),
            &Tensor::arange(),
        );
        adam.step(net, &loss.grad(net));
        loss
    });
    let mut next = || {
        adam.set_learning_rate(adam.learning_rate() * 0.9);
        step.run(net, adam).item()
    };
    (0..steps).map(|_| next()).collect()
}

#[test]
fn resuming_is_bit_identical_to_uninterrupted_training() {
    let directory = tempfile::tempdir().unwrap();
    let paths = ["net", "adam"].map(|name| directory.path().join(name));
    let (mut uninterrupted, mut first, mut second) = (
        make_net(&Init::seeded(1)),
        make_net(&Init::seeded(1)),
        make_net(&Init::blank()),
    );
    let expected = train(&mut uninterrupted, &mut AdamW::new(0.01), 9);

    let (mut adam, mut resumed) = (AdamW::new(0.01), AdamW::new(1.0));
    let mut losses = train(&mut first, &mut adam, 4);
    first.save(&paths[0]).unwrap();
    adam.save_for(&first, &paths[1]).unwrap();
    second.load(&paths[0]).unwrap();
    resumed.load_for(&second, &paths[1]).unwrap();
    losses.extend(train(&mut second, &mut resumed, 5));

    assert_eq!(losses, expected);
    assert_eq!(second.layers[0].weight, uninterrupted.layers[0].weight);
    assert_eq!(
        second.norm.running_var.get(),
        uninterrupted.norm.running_var.get()
    );
    assert_eq!(
        ArrayReader::open(&paths[1])
            .unwrap()
            .describe("state.layers.1.weight.exp_avg_sq")
            .unwrap()
            .1,
        [40, 40]
    );
}

#[test]
fn an_invalid_checkpoint_lists_every_mismatch_and_changes_nothing() {
    let (square, wrong, counts, mut bytes) = (
        ones([40, 40]),
        ones([40, 41]),
        ones([40]).cast::<i32>(),
        vec![],
    );
    let mut archive = ArrayWriter::new();
    archive
        .add("0.weight", &square)
        .add("0.bias", &counts)
        .add("1.weight", &wrong)
        .add("2.weight", &square);
    archive.write(&mut bytes, Format::Safetensors).unwrap();
    let mut layers = make_net(&Init::seeded(1)).layers;
    layers[1].bias = layers[0].bias.clone();
    let before = layers[0].weight.clone();
    let error = layers
        .load_from(&ArrayReader::from_bytes(bytes).unwrap(), Some)
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        r#"it does not fit the model: "2.weight" is extra; "0.bias" holds i32, not f32; "1.weight" has the shape [40, 41], not [40, 40]; "1.bias" is missing"#
    );
    assert_eq!(layers[0].weight, before);
}
