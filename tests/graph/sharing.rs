//! The interface of a compiled function: threads, its type, and its arguments.

use shapewise::prelude::*;
use shapewise::{Compiled, CustomNumber, ErrorKind};
use std::ops::{Add, Div, Mul, Sub};
use std::sync::{Barrier, OnceLock};

type Row<B = Heap> = Tensor<(Dyn,), f64, B>;
type Point<B = Heap> = Tensor<shape![3], f64, B>;

type Normalize = fn(&Row<Graph>, &mut Row<Graph>) -> Row<Graph>;

struct Server {
    normalize: Compiled<Normalize>,
}

fn normalize<B: Backend>(x: &Row<B>, total: &mut Row<B>) -> Row<B> {
    *total += x.mean_all();
    x.softmax::<Axis<0>>()
}

#[test]
fn threads_share_one_function_while_its_plans_are_evicted() {
    let server = &Server {
        normalize: compile(normalize as fn(&_, &mut _) -> _).with_max_plans(3),
    };
    std::thread::scope(|scope| {
        for thread in 0..4 {
            scope.spawn(move || {
                let mut totals = [Row::zeros_of([2]), Row::zeros_of([2])];
                for round in 0..300 {
                    let x = Row::randn_of([1 + (round * 37 + thread) % 11 * 500], round as u64);
                    let actual = server.normalize.run(&x, &mut totals[0]);
                    assert!(actual.allclose(&normalize(&x, &mut totals[1]), 1e-12));
                }
                assert!(totals[0].allclose(&totals[1], 1e-9));
            });
        }
    });
}

/// Adding two waits until another thread adds two as well.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Rendezvous(f64);

static BARRIER: Barrier = Barrier::new(2);

macro_rules! operators {
    ($($trait:ident $method:ident $($before:expr)?;)*) => {$(
        impl $trait for Rendezvous {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                $($before;)?
                Self(self.0.$method(other.0))
            }
        }
    )*};
}

operators! { Add add BARRIER.wait(); Sub sub; Mul mul; Div div; }

impl shapewise::num_traits::Zero for Rendezvous {
    fn zero() -> Self {
        Self(0.0)
    }

    fn is_zero(&self) -> bool {
        self.0 == 0.0
    }
}

impl shapewise::num_traits::One for Rendezvous {
    fn one() -> Self {
        Self(1.0)
    }
}

impl CustomNumber for Rendezvous {}

#[test]
fn two_runs_of_one_function_overlap() {
    let double = std::sync::Arc::new(compile(|x: &Tensor<(), Rendezvous, Graph>| x + x));
    let (sender, receiver) = std::sync::mpsc::channel();
    for value in [1.0, 2.0] {
        let (double, sender) = (double.clone(), sender.clone());
        std::thread::spawn(move || {
            sender.send(double.run(&Tensor::scalar(Rendezvous(value))).item().0)
        });
    }
    // A lock around the runs would leave the first at the barrier for ever.
    let total: f64 = (0..2)
        .map(|_| {
            receiver
                .recv_timeout(std::time::Duration::from_secs(60))
                .unwrap()
        })
        .sum();
    assert_eq!(total, 6.0);
}

#[test]
fn twelve_arguments_may_be_heap_or_inline_tensors() {
    type P = Point<Graph>;
    let combine = compile(
        |a: &P,
         b: &mut P,
         c: &P,
         d: &P,
         e: &mut P,
         f: &P,
         g: &P,
         h: &P,
         i: &P,
         j: &P,
         k: &f64,
         l: &P| {
            *b += a;
            *e = c * d;
            (f + g + h + i + j) * *k - l
        },
    );
    let heap = Point::<Heap>::new([1.0, 2.0, 3.0]);
    let inline = Vector::new([10.0, 20.0, 30.0]);
    let mut heap_target = heap.clone();
    let mut inline_target = inline;
    let actual = combine.call(
        &heap,
        &mut inline_target,
        &inline,
        &heap,
        &mut heap_target,
        &inline,
        &heap,
        &heap,
        &inline,
        &heap,
        &2.0,
        &inline,
    );
    assert_eq!(actual, [36.0, 72.0, 108.0]);
    assert_eq!(inline_target, [11.0, 22.0, 33.0]);
    assert_eq!(heap_target, [10.0, 40.0, 90.0]);
}

#[test]
fn run_infers_its_arguments_and_coerces_references() {
    let add = compile(|a: &Point<Graph>, b: &Point<Graph>| a + b);
    assert_eq!(
        add.run(&Tensor::ones(), &std::sync::Arc::new(Point::ones())),
        [2.0; 3]
    );
}

#[test]
fn a_traced_function_may_use_threads() {
    let compiled = compile(|x: &Row<Graph>| {
        let [a, b] = std::thread::scope(|scope| {
            [2.0, 3.0]
                .map(|factor| scope.spawn(move || x * Tensor::scalar(factor).exp().log()))
                .map(|thread| thread.join().unwrap())
        });
        (a * b).sum_all().grad(x)
    });
    assert!(
        compiled
            .run(&Row::ones_of([4]))
            .allclose(&Row::<Heap>::full_of([4], 12.0), 1e-12)
    );
}

#[test]
fn a_constant_outlives_its_trace_but_an_input_does_not() {
    static CONSTANT: OnceLock<Point<Graph>> = OnceLock::new();
    static INPUT: OnceLock<Point<Graph>> = OnceLock::new();
    let add_constant = |x: &Point<Graph>| x + CONSTANT.get_or_init(|| Point::arange().square());
    let add_input = |x: &Point<Graph>| x + INPUT.get_or_init(|| x.clone());
    for is_first in [true, false] {
        assert_eq!(compile(add_constant).run(&Tensor::ones()), [1.0, 2.0, 5.0]);
        let outcome = compile(add_input)
            .try_run(&Tensor::ones())
            .map_err(|error| error.kind());
        assert_eq!(
            outcome,
            if is_first {
                Ok(Point::<Heap>::full(2.0))
            } else {
                Err(ErrorKind::Trace)
            }
        );
    }
}

#[test]
fn an_error_in_a_run_names_the_line_of_its_op() {
    let line = line!() + 1;
    let lookup =
        compile(|x: &Row<Graph>, index: &Tensor<(), i64, Graph>| x.index_select::<Axis<0>>(index));
    let run = std::panic::AssertUnwindSafe(|| lookup.run(&Row::ones_of([2]), &Tensor::scalar(5)));
    let message = *std::panic::catch_unwind(run)
        .unwrap_err()
        .downcast::<String>()
        .unwrap();
    let lines = line..line + 4;
    assert!(
        lines
            .into_iter()
            .any(|line| message.contains(&format!("sharing.rs:{line}:"))),
        "{message}"
    );
}
