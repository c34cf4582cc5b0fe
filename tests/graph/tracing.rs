//! When a function is traced again, and what it reports.

use shapewise::prelude::*;
use std::panic::{AssertUnwindSafe, catch_unwind};

dims! { Batch }

type Row<B = Heap> = Tensor<shape![Batch], f32, B>;

fn make_row(elements: &[f32]) -> Row {
    Row::from_slice((Batch(elements.len()),), elements).unwrap()
}

#[test]
fn each_size_has_a_plan_and_the_cache_is_bounded() {
    let mean = compile(|x: &Row<Graph>| x.sum_all() / x.len() as f32).with_max_plans(3);
    for len in [1, 2, 1, 2] {
        assert_eq!(mean.run(&full((Batch(len),), 4.0)).item(), 4.0);
    }
    assert_eq!(mean.plan_count(), 2);
    (3..50).for_each(|len| assert_eq!(mean.run(&ones((Batch(len),))).item(), 1.0));
    assert_eq!(mean.plan_count(), 3);
}

#[test]
fn a_mismatch_gives_the_eager_error_even_in_dead_code() {
    let add = compile(|a: &Row<Graph>, b: &Row<Graph>| {
        let _ = (a + b).softmax::<Batch>().matmul(a).grad(a);
        a.clone()
    });
    let (a, b) = (make_row(&[1.0; 2]), make_row(&[1.0; 3]));
    assert_eq!(
        add.try_run(&a, &b).unwrap_err().to_string(),
        "add: [Batch=2] and [Batch=3] differ on Batch"
    );
    let panic = catch_unwind(AssertUnwindSafe(|| add.run(&a, &b))).unwrap_err();
    assert!(
        panic
            .downcast_ref::<String>()
            .unwrap()
            .contains("in the op at tests/graph/tracing.rs")
    );
    assert_eq!(add.run(&a, &a), a);
}

#[test]
fn an_invalid_index_leaves_the_model_and_the_optimiser_unchanged() {
    let step = compile(
        |x: &mut Row<Graph>, adam: &mut Adam<Graph>, index: &Tensor<(), i64, Graph>| {
            adam.step(x, &x.square().sum_all().grad(x));
            x.index_select::<Batch>(index)
        },
    );
    let (mut x, mut adam) = (make_row(&[1.0, 2.0]), Adam::new(0.5));
    (0..2).for_each(|_| _ = step.run(&mut x, &mut adam, &Tensor::scalar(1)));
    let before = x.to_vec();
    let error = step
        .try_run(&mut x, &mut adam, &Tensor::scalar(2))
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "index_select: the index 2 is outside an axis of size 2 in [Batch=2]"
    );
    assert_eq!((x.to_vec(), adam.steps()), (before, 2));
}

#[derive(Module)]
enum Activation {
    Relu,
    Leaky(f32),
}

#[derive(Module)]
struct Stack<Layer, B: Backend = Heap> {
    layers: Vec<Layer>,
    bias: Option<Row<B>>,
    activation: Activation,
    calls: usize,
}

#[test]
fn a_changed_setting_selects_another_plan() {
    let apply = compile(|stack: &mut Stack<Row<Graph>, Graph>| {
        stack.calls += 1;
        let sum = stack
            .layers
            .iter()
            .chain(&stack.bias)
            .fold(Tensor::scalar(0.0), |sum, x| sum + x.sum_all());
        match stack.activation {
            Activation::Relu => sum.relu(),
            Activation::Leaky(slope) => sum.leaky_relu(slope),
        }
    });
    let mut stack = Stack {
        layers: vec![make_row(&[-1.0])],
        bias: None,
        activation: Activation::Relu,
        calls: 0,
    };
    type Change = fn(&mut Stack<Row>);
    let changes: [(Change, f32); 5] = [
        (|_| (), 0.0),
        (|stack| stack.activation = Activation::Leaky(0.5), -0.5),
        (|stack| stack.activation = Activation::Leaky(2.0), -2.0),
        (|stack| stack.layers.push(make_row(&[-2.0])), -6.0),
        (|stack| stack.bias = stack.layers.pop().map(|x| -x), 1.0),
    ];
    for (change, expected) in changes {
        stack.calls = 0;
        change(&mut stack);
        assert_eq!((apply.run(&mut stack).item(), stack.calls), (expected, 1));
    }
}

#[test]
fn a_weight_that_changes_after_it_was_packed_is_packed_again() {
    type Tensor2d<B = Heap> = Tensor<(Dyn, Dyn), f32, B>;
    let product = compile(|x: &Tensor2d<Graph>, weight: &Tensor2d<Graph>| x.matmul(weight.t()));
    let scale = compile(|weight: &mut Tensor2d<Graph>, sgd: &mut Sgd<Graph>| {
        sgd.step(weight, &weight.tanh())
    });
    let (x, mut weight, mut sgd) = (randn([20, 700], 1), randn([90, 700], 2), Sgd::new(0.5));
    for change in 0..5 {
        for _ in 0..3 {
            assert_eq!(
                product.run(&x, &weight),
                x.matmul(weight.t()),
                "after {change} changes"
            );
        }
        match change {
            0 => weight[[3, 4]] = 9.0,
            1 => weight += 1.0,
            2 => weight = weight.neg(),
            _ => scale.run(&mut weight, &mut sgd),
        }
    }
}

#[test]
fn update_slice_writes_in_place_but_never_into_a_clone() {
    let write = compile(
        |cache: &mut Row<Graph>, index: &Tensor<(), i64, Graph>, new: &Row<Graph>| {
            *cache = cache.update_slice::<Batch>(index, new)
        },
    );
    let mut cache = make_row(&[0.0; 4]);
    let address = cache.as_slice().unwrap().as_ptr();
    write.run(&mut cache, &Tensor::scalar(1), &make_row(&[1.0, 2.0]));
    assert_eq!(cache.as_slice().unwrap().as_ptr(), address);
    let earlier = cache.clone();
    write.run(
        &mut cache,
        &Tensor::scalar(2),
        &earlier.slice::<Batch>(1, Batch(2)),
    );
    assert_eq!(
        [&earlier, &cache],
        [&[0.0, 1.0, 2.0, 0.0], &[0.0, 1.0, 1.0, 2.0]]
    );
    for start in [-1, 3] {
        let error = write
            .try_run(&mut cache, &Tensor::scalar(start), &make_row(&[7.0; 2]))
            .unwrap_err();
        assert_eq!(
            error.to_string(),
            format!(
                "update_slice: 2 elements from index {start} do not fit an axis of size 4 in [Batch=4]"
            )
        );
    }
    assert_eq!(write.plan_count(), 1);
}

#[test]
fn a_result_outlives_a_borrowed_input_and_later_runs() {
    let compiled = compile(|x: &Row<Graph>| (x.flip::<Batch>(), x + 1.0));
    let first = compiled.run(&TensorView::borrow((Batch(2),), &Vec::from([1.0, 2.0])).unwrap());
    compiled.run(&make_row(&[5.0, 6.0]));
    assert_eq!([first.0, first.1], [[2.0, 1.0], [2.0, 3.0]]);
}

#[test]
fn a_deep_graph_traces_runs_and_drops_on_a_small_stack() {
    let run = || {
        let deep = compile(|x: &Row<Graph>| {
            let y = (0..50_000).fold(x.clone(), |y, _| (y + 1.0).flip::<Batch>());
            (y.sum_all().grad(x), y)
        });
        let (gradient, y) = deep.run(&make_row(&[1.0, 2.0]));
        assert_eq!([gradient, y], [[1.0, 1.0], [50_001.0, 50_002.0]]);
    };
    std::thread::Builder::new()
        .stack_size(512 << 10)
        .spawn(run)
        .unwrap()
        .join()
        .unwrap();
}

#[test]
fn a_compiled_function_moves_between_threads() {
    let double = compile(|x: &Row<Graph>| x * 2.0);
    double.run(&make_row(&[1.0]));
    assert_eq!(
        std::thread::spawn(move || double.run(&make_row(&[4.0])))
            .join()
            .unwrap(),
        [8.0]
    );
}

#[test]
#[should_panic(expected = "among its arguments twice")]
fn a_state_that_changes_cannot_be_passed_twice() {
    type Count<B = Heap> = shapewise::State<(), f32, B>;
    let count = compile(|a: &Count<Graph>, b: &Count<Graph>| {
        a.set(a.get() + 1.0);
        b.set(b.get() + 1.0);
    });
    let [first, second] = [(); 2].map(|()| Count::new(Tensor::scalar(0.0)));
    count.run(&first, &second);
    count.run(&first, &first);
}

#[test]
fn constant_nans_keep_their_signs() {
    let signs = compile(|x: &Tensor<(), f32, Graph>| (x.copysign(f32::NAN), x.copysign(-f32::NAN)));
    let (plus, minus) = signs.run(&Tensor::scalar(2.0));
    assert_eq!((plus.item(), minus.item()), (2.0, -2.0));
}

#[test]
fn a_range_that_does_not_fit_is_an_error_and_hides_no_earlier_one() {
    type Tensor1d = Tensor<(Dyn,), f32, Graph>;
    let inner = compile(|a: &Tensor1d, b: &Tensor1d| slice!(a + b, 1..-1));
    let try_slice = |a, b| {
        inner
            .try_run(&arange([a]), &arange([b]))
            .map_err(|error| error.to_string())
    };
    assert_eq!(try_slice(4, 4).unwrap(), [2.0, 4.0]);
    assert!(try_slice(1, 1).unwrap_err().contains("no range 1..-1"));
    assert!(try_slice(4, 5).unwrap_err().starts_with("add"));
}
