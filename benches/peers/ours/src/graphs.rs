//! The rows that are compiled.

use super::{input, read};
use shapewise::nn::*;
use shapewise::prelude::*;
use shapewise::{Element, Visitor};
use std::any::Any;
use worker::{Case, Job};

type Tensor2d<B = Heap> = Tensor<(Dyn, Dyn), f32, B>;
type Sequences<B = Heap> = Tensor<(Dyn, Dyn, Embed), f32, B>;
type Images<B = Heap> = Tensor<(Dyn, One, Size<8>, Size<8>), f32, B>;

dims! { Embed = 128; Heads = 4; Depth = 32; Inner = 512 }

/// Sets the parameters of `model` to the inputs of `case` from index 2 on.
fn fill_parameters<M: Module>(mut model: M, case: &Case) -> M {
    struct Fill<'a>(&'a Case, usize);
    impl<'a> Visitor<'a, Heap> for Fill<'_> {
        fn tensor_mut<S: Shape, T: Element>(&mut self, tensor: &mut Tensor<S, T>) {
            let tensor: &mut Tensor<S> = (tensor as &mut dyn Any).downcast_mut().unwrap();
            *tensor = Tensor::from_slice(tensor.shape(), &self.0.elements(self.1)).unwrap();
            self.1 += 1;
        }
    }
    model.visit_mut(&mut Fill(case, 2));
    model
}

pub fn read_shaped_input<S: Shape>(case: &Case, index: usize) -> Tensor<S> {
    input(case, index, S::from_sizes(&case.shapes[index]).unwrap())
}

/// `train!(case, model: Type, x: Type, y = targets => Type, loss)`, with the types on `Graph`.
macro_rules! train {
    ($case:ident, $model:ident = $new:expr => $M:ty, $x:ident: $X:ty, $y:ident = $targets:expr => $Y:ty, $loss:expr) => {{
        let step = compile(
            |$model: &mut $M, adam: &mut Adam<Graph>, $x: &$X, $y: &$Y| {
                let loss = $loss;
                adam.step($model, &loss.grad($model));
                loss
            },
        );
        let (mut model, mut adam, x, y) = (
            fill_parameters($new, $case),
            Adam::new(0.0),
            read_shaped_input($case, 0),
            $targets,
        );
        worker::training(move |rate| {
            if rate != adam.learning_rate() {
                adam.set_learning_rate(rate);
            }
            step.run(&mut model, &mut adam, &x, &y).item()
        })
    }};
}

#[derive(Module)]
struct Cnn<B: Backend = Heap> {
    conv1: Conv2d<One, dim![16], dim![3], Slide<1, 1>, B>,
    conv2: Conv2d<dim![16], dim![32], dim![3], Slide<1, 1>, B>,
    norm: BatchNorm<dim![32], B>,
    output: Linear<dim![512], dim![10], B>,
}

#[derive(Module)]
struct Block<B: Backend = Heap> {
    attention: MultiheadAttention<Embed, Heads, Depth, B>,
    up: Linear<Embed, Inner, B>,
    down: Linear<Inner, Embed, B>,
    norms: [LayerNorm<Embed, B>; 2],
}

fn transformer(case: &Case, init: &Init) -> Vec<Block> {
    let block = |_| Block {
        attention: MultiheadAttention::new(init),
        up: Linear::new(init),
        down: Linear::new(init),
        norms: Default::default(),
    };
    (0..case.shapes.len() / 12).map(block).collect()
}

#[allow(clippy::ptr_arg)]
fn encode(blocks: &Vec<Block<Graph>>, x: &Sequences<Graph>) -> Sequences<Graph> {
    blocks.iter().fold(x.clone(), |x, block| {
        let x = block
            .attention
            .forward(&block.norms[0].forward(&x), &Mask::none())
            + x;
        block
            .down
            .forward(&block.up.forward(&block.norms[1].forward(&x)).gelu())
            + x
    })
}

/// `job!(case, |a: Type, ..| work)`.
macro_rules! job {
    ($case:ident, |$($name:ident: $type:ty),*| $work:expr) => {{
        let mut index = 0..;
        $(let $name = read_shaped_input($case, index.next().unwrap());)*
        Job::new((compile(|$($name: &$type),*| $work), $($name),*), |(compiled, $($name),*)| compiled.run($($name),*), read)
    }};
}

pub fn prepare(case: &Case) -> Option<Job> {
    type T = Tensor2d<Graph>;
    let init = &Init::blank();
    match &*case.op {
        "fused" => job!(case, |a: T, b: T, c: T| (a * b + c).tanh() * 0.5),
        "chain" => job!(case, |a: T, b: T| (a + b) * a - b),
        "add_transposed" => job!(case, |a: T, b: T| a + b.t()),
        "squared_error" => job!(case, |a: T, b: T| mse_loss(a, b)),
        "dense" => job!(case, |a: T, b: T, c: Tensor<(Dyn,), f32, Graph>| (a
            .matmul(b.t())
            + c)
            .relu()),
        "train_mlp" => train!(case,
            layers = case.shapes[2..].iter().step_by(2).map(|sizes| Linear::new_of((Dyn(sizes[1]), Dyn(sizes[0])), init)).collect::<Vec<_>>() => Vec<Linear<Dyn, Dyn, Graph>>,
            x: T, y = read_shaped_input(case, 1) => T,
            mse_loss(&layers[1..].iter().fold(layers[0].forward(x), |x, layer| layer.forward(&x.relu())), y)),
        "train_cnn" => train!(case,
        cnn = Cnn { conv1: Conv2d::new(init), conv2: Conv2d::new(init), norm: BatchNorm::new(), output: Linear::new(init) } => Cnn<Graph>,
        x: Images<Graph>, y = read_shaped_input::<(Dyn, Dyn)>(case, 1).argmax::<Axis<1>>() => Tensor<(Dyn,), i64, Graph>,
        {
            let x = cnn.norm.forward(&cnn.conv2.forward(&cnn.conv1.forward(x).relu())).relu();
            cross_entropy(&cnn.output.forward(&x.max_pool2d::<2, 2>().flatten::<Axis<1>>()), y)
        }),
        "train_transformer" => train!(case,
            blocks = transformer(case, init) => Vec<Block<Graph>>,
            x: Sequences<Graph>, y = read_shaped_input(case, 1) => Sequences<Graph>,
            mse_loss(&encode(blocks, x), y)),
        "encoder" => Job::new(
            (
                compile(encode),
                fill_parameters(transformer(case, init), case),
                read_shaped_input(case, 0),
            ),
            |(forward, blocks, x)| forward.run(blocks, x),
            read,
        ),
        "convnet" => {
            type Maps<B = Heap> = Tensor<(Dyn, Dyn, Dyn, Dyn), f32, B>;
            let layer = |index: usize| {
                (
                    read_shaped_input(case, index),
                    input(case, index + 1, (Dyn(case.shapes[index][0]), One, One)),
                )
            };
            let forward = compile(
                |layers: &Vec<(Maps<Graph>, Tensor<(Dyn, One, One), f32, Graph>)>,
                 x: &Maps<Graph>| {
                    layers.iter().fold(x.clone(), |x, (weight, bias)| {
                        (x.conv2d::<1, 1>(weight) + bias).relu()
                    })
                },
            );
            Job::new(
                (
                    forward,
                    (2..case.shapes.len()).step_by(2).map(layer).collect(),
                    read_shaped_input(case, 0),
                ),
                |(forward, layers, x)| forward.run(layers, x),
                read,
            )
        }
        "plan_transformer" => {
            let (blocks, x) = (
                fill_parameters(transformer(case, init), case),
                read_shaped_input(case, 0),
            );
            let result = read(compile(encode).run(&blocks, &x));
            Some(Job {
                result,
                repeat: Box::new(move |repetitions| {
                    (0..repetitions).for_each(|_| _ = compile(encode).plan(&blocks, &x))
                }),
            })
        }
        _ => None,
    }
}
