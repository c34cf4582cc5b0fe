//! One trace serves every size, unless the function reads a size. Either way, results and errors are eager mode's.

use shapewise::Pad;
use shapewise::nn::{
    BatchNorm, Conv2d, Dropout, Init, Mask, MultiheadAttention, attention, cross_entropy, rotary,
};
use shapewise::prelude::*;
use std::cell::Cell;

dims! { Batch; Seq; Width = 12; Heads = 3; Depth = 4 }

type States<B = Heap> = Tensor<shape![Batch, Seq, Width], f64, B>;
type Flat<B = Heap> = Tensor<(Dyn,), f64, B>;

thread_local! {
    static TRACE_COUNT: Cell<usize> = const { Cell::new(0) };
}

fn count_trace() {
    TRACE_COUNT.set(TRACE_COUNT.get() + 1);
}

fn flatten<S: Shape, B: Backend>(x: Tensor<S, f64, B>) -> Flat<B> {
    x.reshape_dyn([x.len()])
}

/// The sum of the elements with unequal weights, so that their order counts. It reads no size.
fn digest<A: Dim, C: Dim, D: Dim, B: Backend>(x: Tensor<(A, C, D), f64, B>) -> Tensor<(), f64, B> {
    (x.cumsum::<Axis<0>>()
        .cumsum::<Axis<1>>()
        .cumsum::<Axis<2>>()
        * 0.1)
        .sin()
        .sum_all()
}

const GENERAL_COUNT: usize = 17;

/// Functions that read no size.
fn apply_general<B: Backend>(index: usize, x: &States<B>) -> Tensor<(), f64, B> {
    match index {
        0 => digest(x - x.mean_keepdim::<Seq>() + x.zeros_like() + x.mish()),
        1 => digest(
            x.var_keepdim::<Axes2<0, 1>>()
                + x.logsumexp_keepdim::<Seq>()
                + x.norm_keepdim::<Batch>(),
        ),
        2 => digest(x.flip::<Seq>().roll::<Batch>(-7)),
        3 => digest(slice!(x, .., -1.., 1..).step_by::<Batch, 2>()),
        4 => digest(
            slice!(x, ..-1, 1.., ..)
                .repeat_interleave::<Axis<1>, 2>()
                .repeat::<Axis<0>, 2>(),
        ),
        5 => digest(
            x.pad::<Seq, 2, 3>(Pad::Reflect)
                .pad::<Axis<0>, 1, 0>(Pad::Constant(2.0)),
        ),
        6 => digest(rearrange!(
            x,
            "b s (h d) -> (b h) d s",
            h = Heads,
            d = Depth
        )),
        7 => digest(
            x.to_dyn()
                .concat::<Axis<1>>(x.to_dyn())
                .chunk::<Axis<1>, 2>()[1]
                .clone(),
        ),
        8 => digest(
            x * x.arange_along::<Seq>().cast::<f64>().unsqueeze::<Axis<1>>()
                / x.size_tensor::<Batch>().cast::<f64>(),
        ),
        9 => digest(x.matmul(x.t()).tril(0).softmax::<Axis<2>>()),
        10 => {
            let heads = rotary(
                &x.split::<Width, Heads, Depth>().transpose::<Seq, Heads>(),
                100.0,
            );
            let mask = Mask::causal().keys(&x.select::<Width>(0).gt(-0.5));
            digest(
                attention(&heads, &heads, &heads, &mask)
                    .transpose::<Heads, Seq>()
                    .merge::<Heads, Width>(),
            )
        }
        11 => cross_entropy(x, &x.sin().argmax::<Width>()),
        12 => digest(x.sort::<Seq>()) + x.prod::<Seq>().tanh().sum_all(),
        13 => digest(
            x.t()
                .conv1d::<2, 1>(Tensor::<shape![2, Width, 3], f64, B>::randn(1))
                .tanh(),
        ),
        14 => digest(
            x.t().max_pool1d_with::<2, Slide<2, 1>>()
                + x.t().avg_pool1d_with::<2, Slide<2, 1>>(false),
        ),
        15 => digest(einsum!(
            "bsw,btw->bst",
            x,
            x.to_dyn().with_shape::<shape![Batch, Dyn, Width]>()
        )),
        _ => digest(
            x.flatten::<Batch>()
                .unsqueeze::<Axis<0>>()
                .unsqueeze::<Axis<0>>(),
        ),
    }
}

const SIZES: [(usize, usize); 7] = [(3, 3), (1, 1), (2, 7), (5, 2), (1, 40), (17, 1), (2, 130)];

fn make_states((batch, seq): (usize, usize)) -> States {
    States::randn_of((Batch(batch), Seq(seq), Width), (batch * 1000 + seq) as u64)
}

#[test]
fn one_trace_gives_the_eager_value_and_the_numerical_gradient_at_every_size() {
    for index in 0..GENERAL_COUNT {
        // The first trace is at each kind of size in turn: equal ones, ones, and distinct ones.
        for &first in &SIZES[..3] {
            TRACE_COUNT.set(0);
            let compiled = compile(move |x: &States<Graph>| {
                count_trace();
                let y = apply_general(index, x);
                (y.grad(x), y)
            });
            for sizes in [first].into_iter().chain(SIZES) {
                let x = make_states(sizes);
                let (gradient, actual) = compiled.run(&x);
                let expected = apply_general(index, &x).item();
                assert!(
                    (actual.item() - expected).abs() < 1e-9 * (1.0 + expected.abs()),
                    "function {index} at {sizes:?}"
                );
                let direction = States::randn_of(x.shape(), 7);
                let [above, below] = [1e-7, -1e-7]
                    .map(|step| apply_general(index, &(&x + &direction * step)).item());
                let slope = (gradient * direction).sum_all().item();
                assert!(
                    (slope - (above - below) / 2e-7).abs() < 1e-4 * (1.0 + slope.abs()),
                    "gradient {index} at {sizes:?}"
                );
            }
            assert_eq!(TRACE_COUNT.get(), 1, "function {index}");
        }
    }
}

/// Functions whose ops depend on a size that they read.
fn apply_specific<B: Backend>(index: usize, x: &States<B>) -> Flat<B> {
    match index {
        0 => flatten(x / x.len() as f64),
        1 => {
            let (Batch(batch), seq, _) = x.shape();
            flatten(x * (batch + 10 * seq.0) as f64)
        }
        2 if x.size::<Seq>() > 5 => flatten(x.exp()),
        2 => flatten(x.select::<Seq>(x.size::<Seq>() - 1)),
        3 => flatten(x + Tensor::<_, f64, B>::arange_of(x.shape())),
        4 => flatten(x.axis_iter::<Batch>().reduce(|a, b| a * b).unwrap()),
        5 => flatten(
            Tensor::<_, f64, B>::eye_of(x.dim::<Seq>()).matmul(x)
                + Tensor::<_, f64, B>::randn_of(x.shape(), 3),
        ),
        6 => flatten(x.slice::<Seq>(0, Dyn(x.size::<Seq>().min(2)))),
        _ => match x.try_with_shape::<shape![3, 3, Width]>() {
            Ok(fixed) => flatten(fixed.sin()),
            Err(_) => flatten(x.cos()),
        },
    }
}

#[test]
fn a_function_that_reads_a_size_is_right_at_every_size() {
    for index in 0..8 {
        for &first in &SIZES[..3] {
            let compiled = compile(move |x: &States<Graph>| apply_specific(index, x));
            for sizes in [first].into_iter().chain(SIZES) {
                let x = make_states(sizes);
                assert!(
                    compiled.run(&x).allclose(&apply_specific(index, &x), 1e-12),
                    "function {index} at {sizes:?}"
                );
            }
        }
    }
}

#[test]
fn reading_one_dim_leaves_the_others_symbolic() {
    TRACE_COUNT.set(0);
    let scale = compile(|x: &States<Graph>| {
        count_trace();
        x * x.size::<Seq>() as f64
    });
    for sizes in [(1, 2), (4, 2), (9, 2), (4, 3), (5, 3), (7, 2)] {
        assert_eq!(
            scale.run(&make_states(sizes)),
            make_states(sizes) * sizes.1 as f64
        );
    }
    assert_eq!(TRACE_COUNT.get(), 2);
}

fn apply_partial<B: Backend>(index: usize, a: &Flat<B>, b: &Flat<B>) -> Flat<B> {
    match index {
        0 => a + b,
        // A run-time size of 1 does not broadcast.
        1 => a + Flat::<B>::ones_of([1]),
        2 => a.select::<Axis<0>>(2) * b,
        3 => slice!(a, 1..-2),
        4 => a.chunk::<Axis<0>, 2>()[0].clone(),
        5 => a.split::<Axis<0>, Dyn, dim![2]>().sum::<Axis<1>>(),
        6 => a.with_shape::<shape![4]>().to_dyn(),
        7 => a.topk::<Axis<0>>(Dyn(3)).0,
        8 => a.argmax::<Axis<0>>().cast::<f64>() * b,
        9 => a.squeeze::<Axis<0>>() * b,
        10 => a.reshape_dyn([2, 2]).sum::<Axis<0>>(),
        11 => a.max_pool1d::<3, 1>(),
        _ => a.dot(b) * b,
    }
}

#[test]
fn a_trace_at_valid_sizes_does_not_hide_the_error_at_others() {
    let all_lens = [
        (4, 4),
        (1, 1),
        (6, 6),
        (4, 5),
        (3, 3),
        (2, 2),
        (0, 0),
        (1, 4),
        (4, 4),
        (1, 1),
    ];
    for index in 0..13 {
        let compiled = compile(move |a: &Flat<Graph>, b: &Flat<Graph>| apply_partial(index, a, b));
        for lens in all_lens {
            let [a, b] = [lens.0, lens.1].map(|len| Flat::randn_of([len], len as u64));
            let expected = std::panic::catch_unwind(|| apply_partial(index, &a, &b));
            match (compiled.try_run(&a, &b), expected) {
                (Ok(actual), Ok(expected)) => assert!(
                    actual.allclose(&expected, 1e-12),
                    "function {index} at {lens:?}"
                ),
                (Err(actual), Err(expected)) => assert_eq!(
                    &actual.to_string(),
                    expected.downcast_ref::<String>().unwrap()
                ),
                (actual, _) => {
                    panic!("function {index} at {lens:?} gives {actual:?}, unlike eager mode")
                }
            }
        }
    }
}

#[derive(Module)]
struct Network<B: Backend = Heap> {
    conv: Conv2d<One, dim![2], dim![3], Slide<1, 1>, B>,
    norm: BatchNorm<dim![2], B>,
    dropout: Dropout<B>,
    attention: MultiheadAttention<Width, Heads, Depth, B>,
}

type Inputs<B = Heap> = Tensor<shape![Batch, Seq, Width], f32, B>;

fn train(
    model: &mut Network<Graph>,
    adam: &mut Adam<Graph>,
    x: &Inputs<Graph>,
) -> Tensor<(), f32, Graph> {
    count_trace();
    let images = model
        .attention
        .forward(x, &Mask::causal())
        .unsqueeze::<Axis<1>>();
    let loss = model
        .dropout
        .forward(&model.norm.forward(&model.conv.forward(&images)))
        .sigmoid()
        .mean_all();
    adam.step(model, &loss.grad(model));
    loss
}

#[test]
fn a_training_step_with_layers_is_traced_once_for_all_batches() {
    let init = &Init::seeded(0);
    let mut model = Network {
        conv: Conv2d::new(init),
        norm: BatchNorm::new(),
        dropout: Dropout::new(0.2, init),
        attention: MultiheadAttention::new(init),
    };
    let mut adam = Adam::new(0.01);
    let step = compile(train);
    // The first step creates the optimiser's state, so the second has other inputs.
    (0..2).for_each(|_| drop(step.run(&mut model, &mut adam, &make_states((2, 2)).cast())));
    for sizes in SIZES {
        let x = make_states(sizes).cast();
        let expected = compile(train).run(&mut model.snapshot(), &mut adam.clone(), &x);
        TRACE_COUNT.set(0);
        assert!(
            step.run(&mut model, &mut adam, &x)
                .allclose(&expected, 1e-6)
        );
        assert_eq!(TRACE_COUNT.get(), 0, "{sizes:?}");
    }
}

#[test]
fn a_16_bit_weight_is_read_in_place_only_by_few_rows() {
    type Rows<B> = Tensor<shape![Batch, Width], f32, B>;
    type Weight<B> = Tensor<shape![Width, Width], shapewise::bf16, B>;
    let mut project =
        compile(|x: &Rows<Graph>, weight: &Weight<Graph>| x.matmul(weight.cast::<f32>().t()));
    let weight = Weight::<Heap>::randn(1);
    for batch in [9, 1, 0, 4, 3, 50] {
        let x = Rows::<Heap>::randn_of((Batch(batch), Width), 2);
        assert!(
            project
                .run(&x, &weight)
                .allclose(&x.matmul(weight.cast::<f32>().t()), 1e-4)
        );
        assert_eq!(
            project.plan(&x, &weight).to_string().contains("widening"),
            (1..=3).contains(&batch)
        );
    }
}
