//! A small decoder with rotary embeddings and grouped-query attention, which learns to count in sevens.

mod device;

use shapewise::nn::{Embedding, Init, Linear, Mask, RmsNorm, attention, cross_entropy, rotary};
use shapewise::prelude::*;
use std::error::Error;
use std::time::Instant;

dims! { Batch; Seq; Vocab = 256; Width = 128; Heads = 8; Depth = 16; Inner = 256 }
dims! { KeyWidth = 32; KeyHeads = 2 }

type Tokens<B> = Tensor<shape![Batch, Seq], i64, B>;
type States<D, B> = Tensor<shape![Batch, Seq, D], f32, B>;

#[derive(Module)]
struct Block<B: Backend = Heap> {
    norms: [RmsNorm<Width, B>; 2],
    query: Linear<Width, Width, B>,
    key: Linear<Width, KeyWidth, B>,
    value: Linear<Width, KeyWidth, B>,
    output: Linear<Width, Width, B>,
    gate: Linear<Width, Inner, B>,
    up: Linear<Width, Inner, B>,
    down: Linear<Inner, Width, B>,
}

impl Block {
    fn new(init: &Init) -> Self {
        Self {
            norms: [RmsNorm::new(), RmsNorm::new()],
            query: Linear::new(init).without_bias(),
            key: Linear::new(init).without_bias(),
            value: Linear::new(init).without_bias(),
            output: Linear::new(init).without_bias(),
            gate: Linear::new(init).without_bias(),
            up: Linear::new(init).without_bias(),
            down: Linear::new(init).without_bias(),
        }
    }
}

impl<B: Backend> Block<B> {
    fn forward(&self, x: &States<Width, B>) -> States<Width, B> {
        let h = self.norms[0].forward(x);
        let q = self
            .query
            .forward(&h)
            .split::<Width, Heads, Depth>()
            .transpose::<Seq, Heads>();
        let [k, v] = [&self.key, &self.value].map(|linear| {
            linear
                .forward(&h)
                .split::<KeyWidth, KeyHeads, Depth>()
                .transpose::<Seq, KeyHeads>()
        });
        let attended = attention(&rotary(&q, 1e4), &rotary(&k, 1e4), &v, &Mask::causal());
        let x = x + self
            .output
            .forward(&attended.transpose::<Heads, Seq>().merge::<Heads, Width>());
        let h = self.norms[1].forward(&x);
        x + self
            .down
            .forward(&(self.gate.forward(&h).silu() * self.up.forward(&h)))
    }
}

#[derive(Module)]
struct Decoder<B: Backend = Heap> {
    embedding: Embedding<Vocab, Width, B>,
    blocks: [Block<B>; 2],
    norm: RmsNorm<Width, B>,
    head: Linear<Width, Vocab, B>,
}

impl<B: Backend> Decoder<B> {
    fn forward(&self, tokens: &Tokens<B>) -> States<Vocab, B> {
        let x = self
            .blocks
            .iter()
            .fold(self.embedding.forward(tokens), |x, block| block.forward(&x));
        self.head.forward(&self.norm.forward(&x))
    }
}

fn train(
    model: &mut Decoder<Graph>,
    adam: &mut Adam<Graph>,
    tokens: &Tokens<Graph>,
    next: &Tokens<Graph>,
) -> Tensor<(), f32, Graph> {
    let loss = cross_entropy(&model.forward(tokens), next);
    adam.step(model, &loss.grad(model));
    loss
}

fn run<B: Device>() -> Result<(), Box<dyn Error>> {
    let init = &Init::seeded(0);
    let model = Decoder {
        embedding: Embedding::new(init),
        blocks: [Block::new(init), Block::new(init)],
        norm: RmsNorm::new(),
        head: Linear::new(init).without_bias(),
    };
    let mut model = model.to::<B>();
    let tokens = Tokens::<B>::arange_of((Batch(8), Seq(64))) * 7 % 256;
    let next = (&tokens + 7) % 256;
    let (step, mut adam, start) = (
        compile(train).on::<B>(),
        Adam::new(3e-3).to::<B>(),
        Instant::now(),
    );
    let losses = [(); 20].map(|()| step.run(&mut model, &mut adam, &tokens, &next).item());
    println!(
        "loss {:.2} in {:.4} s",
        losses[19],
        start.elapsed().as_secs_f64()
    );
    assert!(losses[0] > 5.0 && losses[19] < 0.1);
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    device::run_on_device!(run)
}
