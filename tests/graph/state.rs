//! Threads that share a `State` or a `Random` lose no update.

use shapewise::State;
use shapewise::prelude::*;
use std::collections::HashSet;
use std::thread;

type Counter<B = Heap> = State<(Dyn,), f32, B>;

const THREAD_COUNT: usize = 4;

#[test]
fn concurrent_runs_in_either_argument_order_count_every_update() {
    let counters: [Counter; 2] = [(); 2].map(|()| State::new(zeros([20_000])));
    thread::scope(|scope| {
        for index in 0..THREAD_COUNT {
            let (first, second) = (&counters[index % 2], &counters[1 - index % 2]);
            scope.spawn(move || {
                let increment = compile(|a: &Counter<Graph>, b: &Counter<Graph>| {
                    [a, b]
                        .iter()
                        .for_each(|counter| counter.set(counter.get() + 1.0))
                });
                for _ in 0..100 {
                    increment.run(first, second);
                    first.update(|count| count + 1.0);
                }
            });
        }
    });
    assert_eq!(counters.map(|counter| counter.get()[[0]]), [600.0; 2]);
}

#[test]
fn a_state_that_grows_is_traced_again_and_keeps_every_element() {
    let log: Counter = State::new(zeros([0]));
    let append_many = || {
        let append = compile(|log: &Counter<Graph>| {
            log.set(
                log.get()
                    .concat::<Axis<0>>(Tensor::<(Dyn,), f32, Graph>::ones_of([1])),
            )
        });
        (0..50).for_each(|_| append.run(&log));
    };
    thread::scope(|scope| _ = [(); THREAD_COUNT].map(|()| scope.spawn(append_many)));
    assert_eq!(log.get(), ones([50 * THREAD_COUNT]));
}

#[test]
fn concurrent_draws_are_those_of_one_thread_in_some_order() {
    let to_key = |noise: Tensor<(Dyn,)>| [noise[[0]].to_bits(), noise[[1]].to_bits()];
    let (shared, sequential) = (Random::new(7), Random::new(7));
    let draw_many = || {
        let draw = compile(|random: &Random<Graph>| random.rand::<_, f32>([20_000]));
        Vec::from_iter((0..50).flat_map(|_| [draw.run(&shared), shared.rand([20_000])].map(to_key)))
    };
    let actual: HashSet<_> = thread::scope(|scope| {
        [(); THREAD_COUNT]
            .map(|()| scope.spawn(draw_many))
            .into_iter()
            .flat_map(|thread| thread.join().unwrap())
            .collect()
    });
    assert_eq!(
        actual,
        (0..100 * THREAD_COUNT)
            .map(|_| to_key(sequential.rand([20_000])))
            .collect()
    );
}
