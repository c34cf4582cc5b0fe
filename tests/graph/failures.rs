//! A run that fails returns an error of the right kind, and leaves every argument as it was.

use shapewise::prelude::*;
use shapewise::{ErrorKind, LinalgError, State};

type Floats<B = Heap> = Tensor<(Dyn,), f32, B>;
type Integers<B = Heap> = Tensor<(Dyn,), i64, B>;

#[derive(Module)]
struct Trainer<B: Backend = Heap> {
    weight: Floats<B>,
    adam: Adam<B>,
    history: Floats<B>,
    run_count: State<(), i64, B>,
}

fn make_trainer() -> Trainer {
    Trainer {
        weight: ones([4]),
        adam: Adam::new(0.1),
        history: zeros([8]),
        run_count: State::new(Tensor::scalar(0)),
    }
}

fn summarize(trainer: &Trainer) -> (Vec<f32>, Vec<f32>, i64, u64) {
    (
        trainer.weight.to_vec(),
        trainer.history.to_vec(),
        trainer.run_count.get().item(),
        trainer.adam.steps(),
    )
}

type FallibleOp = fn(&Integers<Graph>) -> Integers<Graph>;

/// Each op succeeds on ones, and fails if the last element is the given value.
const CASES: [(FallibleOp, i64, ErrorKind); 8] = [
    (|x| (x + 1) / x, 0, ErrorKind::DivisionByZero),
    (|x| (x + 1) % x, 0, ErrorKind::DivisionByZero),
    (|x| x.floor_divide(x), 0, ErrorKind::DivisionByZero),
    (|x| x.pow(-1), 0, ErrorKind::DivisionByZero),
    (
        |x| x.index_add::<Axis<0>>(x, x),
        i64::MIN,
        ErrorKind::IndexOutOfBounds,
    ),
    (
        |x| x.index_select::<Axis<0>>(x),
        i64::MAX,
        ErrorKind::IndexOutOfBounds,
    ),
    (
        |x| x.update_slice::<Axis<0>>(&x.min_all(), &x.slice::<Axis<0>>(0, Dyn(1))),
        -1,
        ErrorKind::IndexOutOfBounds,
    ),
    (
        |x| {
            x + x
                .min_all()
                .cast::<f32>()
                .reshape::<shape![1, 1]>()
                .inverse()
                .sum_all()
                .cast::<i64>()
        },
        0,
        ErrorKind::Linalg(LinalgError::Singular),
    ),
];

#[test]
fn a_failure_after_updates_in_place_restores_them() {
    for (op, invalid, expected_kind) in CASES {
        let step = compile(move |trainer: &mut Trainer<Graph>, x: &Integers<Graph>| {
            let position = trainer.run_count.get();
            for _ in 0..2 {
                let gradient = trainer.weight.square().sum_all().grad(&trainer.weight);
                trainer.adam.step(&mut trainer.weight, &gradient);
                trainer.history = trainer
                    .history
                    .update_slice::<Axis<0>>(&position, &trainer.weight);
            }
            let indices = Tensor::<(Dyn,), i64, Graph>::arange_of([4]) * -2 + 1;
            trainer.history = trainer
                .history
                .index_add::<Axis<0>>(&indices, &trainer.weight);
            trainer.run_count.set(position + 1);
            // The dependence keeps the op behind the updates.
            op(&(x + trainer.history.sum_all().isnan().cast::<i64>()))
        });
        // The longer input is shared among threads.
        for len in [2, 1 << 17] {
            let (mut actual, mut expected) = (make_trainer(), make_trainer());
            let valid = Integers::ones_of([len]);
            let mut x = valid.clone();
            x[[len - 1]] = invalid;
            for _ in 0..3 {
                assert_eq!(
                    step.try_run(&mut actual, &x).unwrap_err().kind(),
                    expected_kind
                );
                assert_eq!(summarize(&actual), summarize(&expected));
                // This also compares the optimisers' moments, through the next weights.
                step.run(&mut actual, &valid);
                step.run(&mut expected, &valid);
            }
            assert_eq!(summarize(&actual), summarize(&expected));
            assert_eq!(actual.adam.steps(), 6);
        }
    }
}

#[test]
fn failures_while_planning_have_their_kinds() {
    let cases: [(FallibleOp, ErrorKind); 4] = [
        (|x| x + x.slice::<Axis<0>>(0, Dyn(2)), ErrorKind::Shape),
        (
            |x| x.slice::<Axis<0>>(2, Dyn(2)),
            ErrorKind::IndexOutOfBounds,
        ),
        (
            |x| x + Tensor::<(), i64, Graph>::scalar(1) / 0,
            ErrorKind::DivisionByZero,
        ),
        (
            |x| x.sum_all().broadcast((Dyn(1 << 55),)) + 1,
            ErrorKind::OutOfMemory,
        ),
    ];
    for (op, expected) in cases {
        let run = compile(move |x: &Integers<Graph>| op(x));
        assert_eq!(
            run.try_run(&Integers::ones_of([3])).unwrap_err().kind(),
            expected
        );
    }
}

#[test]
fn padding_an_empty_axis_restores_an_earlier_update() {
    let step = compile(|history: &mut Floats<Graph>, empty: &Floats<Graph>| {
        *history =
            history.update_slice::<Axis<0>>(&Tensor::scalar(0), &Floats::<Graph>::ones_of([1]));
        empty.pad::<Axis<0>, 1, 1>(Pad::Reflect)
    });
    let mut history = zeros([2]);
    assert!(step.try_run(&mut history, &zeros([0])).is_err());
    assert_eq!(history, [0.0, 0.0]);
}
