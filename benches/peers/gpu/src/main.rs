//! Times the row that its argument names, and prints the seconds of the first call, those of a warm one, and a checksum.
//! `run.py` has the same rows in PyTorch, with the same inputs.

mod models;

use models::{Decoder, ResNet, Transformer};
use shapewise::bf16;
use shapewise::nn::{cross_entropy, mse_loss};
use shapewise::prelude::*;
use std::cell::Cell;
use std::time::Instant;

type Tensor1d<T = f32, B = Cuda> = Tensor<(Dyn,), T, B>;
type Tensor2d<T = f32, B = Cuda> = Tensor<(Dyn, Dyn), T, B>;
type Tensor3d<T = f32, B = Cuda> = Tensor<(Dyn, Dyn, Dyn), T, B>;
type Tensor4d<T = f32, B = Cuda> = Tensor<(Dyn, Dyn, Dyn, Dyn), T, B>;

thread_local! {
    static SEED: Cell<i64> = const { Cell::new(0) };
}

/// The next input: hashes of the elements' indices, in `-scale..scale`.
fn make_input<S: Shape, T: Float>(
    shape: impl shapewise::IntoShape<Shape = S>,
    scale: f32,
) -> Tensor<S, T, Cuda> {
    let hash = ((Tensor::<S, i64, Cuda>::arange_of(shape) + SEED.replace(SEED.get() + 1) * 7919)
        * 2654435761)
        & 0xffffffff;
    let hash = (((&hash >> 15) ^ hash) * 1246822519) & 0xffffff;
    ((hash.cast::<f32>() / 8388608.0 - 1.0) * scale).cast()
}

fn make_tokens(sizes: [usize; 2], token_count: usize) -> Tensor2d<i64> {
    (make_input::<_, f32>(sizes, 1.0).abs() * (token_count - 1) as f32).cast()
}

fn measure<S: Shape, T: Float>(mut call: impl FnMut() -> Tensor<S, T, Cuda>) {
    let mut time_calls = |count: usize| {
        Cuda::synchronize().unwrap();
        let start = Instant::now();
        (1..count).for_each(|_| drop(call()));
        let result = call();
        Cuda::synchronize().unwrap();
        (start.elapsed().as_secs_f64() / count as f64, result)
    };
    let (first_seconds, result) = time_calls(1);
    let checksum = result.cast::<f32>().abs().mean_all().item();
    time_calls(5);
    let count = (0.1 / time_calls(3).0) as usize + 1;
    let mut seconds = [(); 5].map(|()| time_calls(count).0);
    seconds.sort_by(f64::total_cmp);
    println!("{first_seconds} {} {checksum}", seconds[2]);
}

/// `measure_function!(name: Type = input, .. => body)`.
macro_rules! measure_function {
    ($($name:ident: $type:ty = $input:expr),* => $body:expr) => {{
        let function = compile(move |$($name: &$type),*| $body).on::<Cuda>();
        $(let $name = $input;)*
        measure(|| function.run($(&$name),*))
    }};
}

/// The same for an Adam step on the first argument.
macro_rules! measure_training {
    ($model:ident: $model_type:ty = $new:expr, $($name:ident: $type:ty = $input:expr),* => $loss:expr) => {{
        let step = compile(move |$model: &mut $model_type, adam: &mut Adam<Graph>, $($name: &$type),*| {
            let loss = $loss;
            adam.step($model, &loss.grad($model));
            loss
        });
        let (step, mut model, mut adam) = (step.on::<Cuda>(), $new, Adam::new(1e-4).to::<Cuda>());
        $(let $name = $input;)*
        measure(|| step.run(&mut model, &mut adam, $(&$name),*))
    }};
}

fn measure_perceptron(batch: usize, widths: &[usize]) {
    type Layers = Vec<models::Dense<f32, Graph>>;
    measure_training!(layers: Layers = Vec::from_iter(widths.windows(2).map(|pair| models::Dense::new(pair[0], pair[1]))),
        x: Tensor3d<f32, Graph> = make_input([1, batch, widths[0]], 1.0), y: Tensor3d<f32, Graph> = make_input([1, batch, widths[widths.len() - 1]], 1.0) =>
        mse_loss(&layers[1..].iter().fold(layers[0].forward(x), |x, layer| layer.forward(&x.relu())), y))
}

fn measure_minilm<T: Float>(sizes: [usize; 2]) {
    measure_function!(model: Transformer<T, Graph> = Transformer::new(30522, 6, 384, 12, false), tokens: Tensor2d<i64, Graph> = make_tokens(sizes, 30522) =>
        model.forward(&model.embed(tokens)).mean::<Axis<1>>())
}

/// 10,000 steps of 1,024 pendulums, 100 in each call.
fn measure_rk4() {
    type State<B> = [Tensor1d<f32, B>; 2];
    let advance = compile(|state: &State<Graph>| {
        const STEP: f32 = 1e-3;
        (0..100).fold(state.clone(), |state, _| {
            let get_slope = |[angle, velocity]: State<Graph>| [velocity, -angle.sin()];
            let shift = |slope: &State<Graph>, step: f32| {
                [0, 1].map(|index| &state[index] + &slope[index] * step)
            };
            let first = get_slope(state.clone());
            let second = get_slope(shift(&first, STEP / 2.0));
            let third = get_slope(shift(&second, STEP / 2.0));
            let fourth = get_slope(shift(&third, STEP));
            shift(
                &[0, 1].map(|index| {
                    &first[index] + (&second[index] + &third[index]) * 2.0 + &fourth[index]
                }),
                STEP / 6.0,
            )
        })
    });
    let (advance, start) = (
        advance.on::<Cuda>(),
        [(); 2].map(|()| make_input([1024], 1.0)),
    );
    measure(|| (0..100).fold(start.clone(), |state, _| advance.run(&state))[0].clone())
}

fn main() {
    type Grid = Tensor2d<f32, Graph>;
    type Small<B = Graph> = Tensor<shape![Dyn, 3, 3], f32, B>;
    let make_grid = || make_input([8192; 2], 1.0);
    let make_small = |count: usize| {
        make_input((Dyn(count), Size, Size), 1.0) + Tensor::<shape![3, 3], f32, Cuda>::eye() * 4.0
    };
    match &*std::env::args()
        .nth(1)
        .expect("the argument is the name of a row")
    {
        "adam_tiny" => measure_perceptron(32, &[8, 32, 32, 4]),
        "adam_mnist" => measure_perceptron(64, &[784, 256, 10]),
        "transformer_step" => {
            measure_training!(blocks: Vec<models::Block<f32, Graph>> = Vec::from_iter((0..2).map(|_| models::Block::new(128, 4, false))),
            x: Tensor3d<f32, Graph> = make_input([8, 64, 128], 1.0), y: Tensor3d<f32, Graph> = make_input([8, 64, 128], 1.0) =>
            mse_loss(&blocks.iter().fold(x.clone(), |x, block| block.forward(&x)), y))
        }
        "minilm_1x16" => measure_minilm::<f32>([1, 16]),
        "minilm_32x128" => measure_minilm::<f32>([32, 128]),
        "minilm_32x128_bf16" => measure_minilm::<bf16>([32, 128]),
        "smollm2_token" => {
            let (decode, model, mut caches) = (
                compile(Decoder::forward).on::<Cuda>(),
                Decoder::new(),
                Decoder::make_caches(),
            );
            let (token, position) = (make_tokens([1, 1], 49152), Tensor::scalar(200));
            measure(|| decode.run(&model, &mut caches, &token, &position))
        }
        "rk4" => measure_rk4(),
        "small_products" => {
            measure_function!(a: Small = make_small(4_000_000), b: Small = make_small(4_000_000) => a.matmul(b))
        }
        "small_inverses" => measure_function!(a: Small = make_small(1_000_000) => a.inverse()),
        "small_solves" => {
            measure_function!(a: Small = make_small(1_000_000), b: Tensor<shape![Dyn, 3, 1], f32, Graph> = make_input((Dyn(1_000_000), Size, One), 1.0) => a.solve(b))
        }
        "fused" => {
            measure_function!(a: Grid = make_grid(), b: Grid = make_grid(), c: Grid = make_grid() => (a * b + c).tanh() * 0.5)
        }
        "add_transposed" => {
            measure_function!(a: Grid = make_grid(), b: Grid = make_grid() => a + b.t())
        }
        "sum_axis_0" => measure_function!(a: Grid = make_grid() => a.sum::<Axis<0>>()),
        "sum_axis_1" => measure_function!(a: Grid = make_grid() => a.sum::<Axis<1>>()),
        "softmax" => measure_function!(a: Grid = make_grid() => a.softmax::<Axis<1>>()),
        "layer_norm" => {
            measure_function!(a: Grid = make_grid(), weight: Tensor1d<f32, Graph> = make_input([8192], 1.0) => a.layer_norm(weight, weight, 1e-5))
        }
        "jacobi" => {
            measure_function!(a: Grid = make_grid() => (slice!(a, ..8190, 1..8191) + slice!(a, 2.., 1..8191) + slice!(a, 1..8191, ..8190) + slice!(a, 1..8191, 2..)) * 0.25)
        }
        row @ ("resnet18_1" | "resnet18_64") => {
            let batch = if row == "resnet18_1" { 1 } else { 64 };
            measure_function!(model: ResNet<Graph> = ResNet::new(), images: Tensor4d<f32, Graph> = make_input([batch, 3, 224, 224], 1.0) => model.forward(images))
        }
        "gpt2_step" => {
            measure_training!(model: Transformer<bf16, Graph> = Transformer::new(50257, 12, 768, 12, true),
            tokens: Tensor2d<i64, Graph> = make_tokens([16, 1024], 50257), labels: Tensor2d<i64, Graph> = make_tokens([16, 1024], 50257) =>
            cross_entropy(&model.forward(&model.embed(tokens)).matmul(model.embedding.t()), labels))
        }
        row => panic!("there is no row {row:?}"),
    }
}
