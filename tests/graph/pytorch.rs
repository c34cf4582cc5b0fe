//! The other half of `tests/python/training.py`, which runs it.

use shapewise::io::{ArrayReader, ArrayWriter, Format};
use shapewise::nn::*;
use shapewise::prelude::*;
use std::path::PathBuf;

dims! { Batch = 6; Seq = 7; Token = 11; Embed = 8; Heads = 2; Depth = 4; Class = 5 }

type Tokens<B = Heap> = Tensor<shape![Batch, Seq], i64, B>;
type Labels<B = Heap> = Tensor<shape![Batch], i64, B>;

#[derive(Module)]
struct Net<B: Backend = Heap> {
    embedding: Embedding<Token, Embed, B>,
    layer_norm: LayerNorm<Embed, B>,
    attention: MultiheadAttention<Embed, Heads, Depth, B>,
    cross: MultiheadAttention<Embed, Heads, Depth, B>,
    rms_norm: RmsNorm<Embed, B>,
    conv1d: Conv1d<Embed, dim![6], dim![3], Slide<1, 1>, B>,
    conv2d: Conv2d<One, dim![3], dim![3], Slide<2, 1>, B>,
    batch_norm: BatchNorm<dim![3], B>,
    output: Linear<dim![36], Class, B>,
}

impl<B: Backend> Net<B> {
    fn loss(&self, tokens: &Tokens<B>, labels: &Labels<B>) -> Tensor<(), f32, B> {
        let x = self.embedding.forward(tokens);
        let x = &x
            + self
                .attention
                .forward(&self.layer_norm.forward(&x), &Mask::causal());
        let x = &x
            + self.cross.forward_cross(
                &self.rms_norm.forward(&x),
                &x,
                &Mask::none().keys(&tokens.gt(1)),
            );
        let x = self.conv1d.forward(&x.t()).gelu().unsqueeze::<Axis<1>>();
        let logits = self.output.forward(
            &self
                .batch_norm
                .forward(&self.conv2d.forward(&x))
                .relu()
                .flatten::<Axis<1>>(),
        );
        let targets = labels.one_hot::<f32>(Class);
        cross_entropy(&logits, labels)
            + binary_cross_entropy_with_logits(&logits, &targets)
            + binary_cross_entropy(&logits.sigmoid(), &targets)
            + mse_loss(&logits, &targets)
    }
}

fn train_and_save<R: OptimizerRule>(name: &str, initial_optimizer: Optimizer<R>) {
    let directory = PathBuf::from(std::env::var_os("PYTORCH_FOLDER").unwrap());
    let data = ArrayReader::open(directory.join("data")).unwrap();
    let (tokens, labels, init) = (
        data.get("tokens").unwrap(),
        data.get("labels").unwrap(),
        &Init::blank(),
    );
    let gradient = |net: &Net<Graph>, tokens: &Tokens<Graph>, labels: &Labels<Graph>| {
        let loss = net.loss(tokens, labels);
        (loss.grad(net), loss)
    };
    let gradient_step = compile(gradient);
    let fused_step = compile(
        move |net: &mut Net<Graph>,
              optimizer: &mut Optimizer<R, Graph>,
              tokens: &Tokens<Graph>,
              labels: &Labels<Graph>| {
            let (mut gradients, loss) = gradient(net, tokens, labels);
            clip_grad_norm(&mut gradients, 1.0);
            optimizer.step(net, &gradients);
            loss
        },
    );
    for mode in ["apart", "whole"] {
        let (mut optimizer, mut losses) = (initial_optimizer.clone(), vec![]);
        let mut net = Net {
            embedding: Embedding::new(init),
            layer_norm: LayerNorm::new(),
            attention: MultiheadAttention::new(init),
            cross: MultiheadAttention::new(init),
            rms_norm: RmsNorm::new(),
            conv1d: Conv1d::new(init),
            conv2d: Conv2d::new(init).without_bias(),
            batch_norm: BatchNorm::new(),
            output: Linear::new(init),
        };
        net.load(directory.join("start")).unwrap();
        for _ in 0..20 {
            losses.push(if mode == "whole" {
                fused_step
                    .run(&mut net, &mut optimizer, &tokens, &labels)
                    .item()
            } else {
                let (mut gradients, loss) = gradient_step.run(&net, &tokens, &labels);
                clip_grad_norm(&mut gradients, 1.0);
                optimizer.step(&mut net, &gradients);
                loss.item()
            });
            optimizer.set_learning_rate(optimizer.learning_rate() * 0.95);
        }
        net.eval();
        losses.push(net.loss(&tokens, &labels).item());
        let path = |part| directory.join(format!("{name}-{mode}-{part}"));
        ArrayWriter::new()
            .add("losses", &Tensor::from(losses))
            .save(path("losses"), Format::Safetensors)
            .unwrap();
        net.save(path("model")).unwrap();
        optimizer.save_for(&net, path("optimizer")).unwrap();
    }
}

#[test]
#[ignore = "tests/python/training.py runs it"]
fn trains_from_the_weights_of_pytorch() {
    train_and_save("sgd", Sgd::new(0.1));
    train_and_save("momentum", Sgd::new(0.05).momentum(0.9).weight_decay(0.01));
    train_and_save("nesterov", Sgd::new(0.05).momentum(0.9).nesterov());
    train_and_save("adam", Adam::new(0.01).eps(1e-5).weight_decay(0.01));
    train_and_save("adamw", AdamW::new(0.01).eps(1e-5).betas(0.8, 0.99));
}
