//! Layers and optimisers, against their formulas. `tests/python/training.py` compares them with PyTorch.

use shapewise::nn::{self, Dropout, Init, Linear, Mask};
use shapewise::prelude::*;

type Heads<B = Heap> = Tensor<(Dyn, Dyn, Dyn, Dyn), f64, B>;

fn compute_reference_attention<B: Backend>(
    [q, k, v]: &[Heads<B>; 3],
    is_masked: &Tensor<(Dyn, One, Dyn, Dyn), bool, B>,
) -> Heads<B> {
    let scores = q.matmul(k.repeat_interleave::<Axis<1>, 2>().t()) / (q.sizes()[3] as f64).sqrt();
    scores
        .masked_fill(is_masked, f64::NEG_INFINITY)
        .softmax::<Axis<3>>()
        .matmul(v.repeat_interleave::<Axis<1>, 2>())
}

#[test]
fn attention_over_several_blocks_and_its_gradient_match_the_reference() {
    let compiled = compile(|inputs: &[Heads<Graph>; 3], is_causal: &bool| {
        let (queries, keys) = (inputs[0].sizes()[2], inputs[1].sizes()[2]);
        let key_mask = Tensor::from_fn_of([2, keys], |[batch, key]| key % 3 != batch + 1);
        let pair_mask =
            Tensor::from_fn_of([queries, keys], |[query, key]| key == 0 || key + 40 > query);
        let mask = if *is_causal {
            Mask::causal()
        } else {
            Mask::none()
        }
        .keys(&key_mask)
        .pairs(&pair_mask);
        let future = Tensor::from_fn_of([queries, keys], |[query, key]| *is_causal && key > query);
        let is_masked = !key_mask.reshape_dyn((Dyn(2), One, One, Dyn(keys))) | !pair_mask | future;
        [
            nn::attention(&inputs[0], &inputs[1], &inputs[2], &mask),
            compute_reference_attention(inputs, &is_masked),
        ]
        .map(|y| {
            let [q, k, v] = y.square().sum_all().grad(inputs);
            [y, q, k, v]
        })
    });
    for (queries, keys, is_causal) in [
        (150, 150, true),
        (70, 201, false),
        (1, 90, false),
        (100, 7, true),
    ] {
        let inputs = [[2, 4, queries, 20], [2, 2, keys, 20], [2, 2, keys, 9]]
            .map(|sizes| Heads::randn_of(sizes, sizes[1] as u64));
        let [actual, expected] = compiled.run(&inputs, &is_causal);
        assert!(
            actual
                .iter()
                .zip(expected)
                .all(|(actual, expected)| actual.allclose(&expected, 1e-9)),
            "{queries} by {keys}"
        );
    }
}

#[test]
fn attention_on_a_long_sequence_keeps_no_scores() {
    let mut differentiate = compile(|x: &Heads<Graph>| {
        nn::attention(x, x, x, &Mask::causal())
            .square()
            .sum_all()
            .grad(x)
    });
    let x = Heads::zeros_of([1, 1, 20_000, 8]);
    assert!(differentiate.plan(&x).arena_bytes() < 10 * 8 * x.len());
}

#[test]
fn dropout_draws_a_new_mask_on_each_run_and_matches_eager() {
    let apply = compile(|layer: &Dropout<Graph>, x: &Tensor<(Dyn,), f32, Graph>| layer.forward(x));
    let (mut layer, x) = (Dropout::new(0.25, &Init::seeded(3)), ones([100_000]));
    let (snapshot, first, second) = (
        layer.snapshot(),
        apply.run(&layer, &x),
        apply.run(&layer, &x),
    );
    assert_eq!(
        [&first, &second],
        [&snapshot.forward(&x), &snapshot.forward(&x)]
    );
    let dropped_twice = (first.eq(0.0) & second.eq(0.0))
        .cast::<f32>()
        .mean_all()
        .item();
    assert!((dropped_twice - 0.0625).abs() < 0.005 && (first.mean_all().item() - 1.0).abs() < 0.01);
    layer.eval();
    assert_eq!(apply.run(&layer, &x), x);
}

#[test]
fn a_new_layer_is_initialised_as_in_pytorch() {
    let layer: Linear<dim![400], dim![300]> = Linear::new(&Init::seeded(0));
    assert!((0.0499..=0.05).contains(&layer.weight.abs().max_all().item()));
    assert!((layer.weight.std_all().item() - 0.05 / 3f32.sqrt()).abs() < 3e-4);
    assert_eq!(layer.parameter_count(), 401 * 300);
}

#[test]
#[should_panic = "step: the optimiser has the state of another model"]
fn an_optimiser_rejects_another_model() {
    let mut adam = Adam::new(0.1);
    adam.step(&mut ones([2]), &ones([2]));
    adam.step(&mut ones([3]), &ones([3]));
}

#[test]
fn rotary_embeddings_rotate_each_pair_by_its_angle() {
    let (x, start) = (
        Heads::<Heap>::randn_of([2, 5, 3, 6], 1).transpose::<Axis<1>, Axis<2>>(),
        Tensor::scalar(7),
    );
    let expected = Heads::<Heap>::from_fn_of([2, 3, 5, 6], |[batch, head, position, feature]| {
        let (sin, cos) =
            ((7 + position) as f64 * 50f64.powf(-((feature % 3) as f64) / 3.0)).sin_cos();
        let other = x[[batch, head, position, (feature + 3) % 6]];
        x[[batch, head, position, feature]] * cos + if feature < 3 { -other } else { other } * sin
    });
    let compiled =
        compile(|x: &Heads<Graph>, start: &Tensor<(), i64, Graph>| nn::rotary_from(x, 50.0, start));
    assert!(nn::rotary_from(&x.contiguous(), 50.0, &start).allclose(&expected, 1e-12));
    assert!(compiled.run(&x, &start).allclose(&expected, 1e-12));
    assert!(
        compiled
            .run(&x.slice::<Axis<3>>(0, Dyn(0)), &start)
            .is_empty()
    );
    let error = compiled
        .try_run(&x.slice::<Axis<3>>(0, Dyn(5)), &start)
        .unwrap_err();
    assert!(error.to_string().contains("odd depth"), "{error}");
}

#[test]
fn a_layer_prints_on_any_backend() {
    fn format_layer<B: Backend>() -> String {
        format!("{:?}", nn::RmsNorm::<One, B>::new())
    }
    assert!(format_layer::<Heap>().contains("weight: tensor([1.]"));
    assert!(format_layer::<Graph>().contains("weight: tensor(traced, shape=[1])"));
}
