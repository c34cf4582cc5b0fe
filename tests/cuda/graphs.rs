//! Compiled functions give the CPU's values and gradients.

use crate::composites::{COMPOSITES, Matrices};
use crate::generated::{Tensor3d, apply_random_graph, apply_symbolic_graph};
use crate::{assert_close, run_on_gpu};
use shapewise::prelude::*;

/// A GPU runs more cases than the emulator has time for.
fn count_seeds(emulated_count: u64) -> u64 {
    if Cuda::open().unwrap() == "emulator" {
        emulated_count
    } else {
        5 * emulated_count
    }
}

#[test]
fn each_composite_and_its_gradient_agree() {
    run_on_gpu(|| {
        for &(name, function) in COMPOSITES {
            let differentiate = move |inputs: &[Matrices<Graph>; 2]| {
                let y = function(&inputs[0], &inputs[1]);
                let [first, second] = y.sin().sum_all().grad(inputs);
                [y, first, second]
            };
            let inputs = [1, 2].map(|seed| Matrices::randn_of([2, 35, 20], seed));
            let actual = compile(differentiate)
                .on::<Cuda>()
                .run(&inputs.to::<Cuda>());
            for (actual, expected) in actual.iter().zip(compile(differentiate).run(&inputs)) {
                assert_close(actual, &expected, 1e-9, name);
            }
        }
    });
}

#[test]
fn random_graphs_agree_eagerly_and_compiled() {
    run_on_gpu(|| {
        for seed in 0..count_seeds(16) {
            let sizes = [
                [1, 1, 1],
                [2, 3, 5],
                [200, 12, 3],
                [1, 9, 70],
                [2, 40, 33],
                [2, 0, 4],
            ][seed as usize / 2 % 6];
            let weight = Tensor3d::randn_of([2, sizes[2], sizes[2]], 1);
            let mut inputs = [
                Tensor3d::randn_of([sizes[0], sizes[2], sizes[1]], 2).t(),
                Tensor3d::randn_of(sizes, 3),
            ];
            let [mut eager_inputs, mut compiled_inputs] = [(); 2].map(|()| inputs.to::<Cuda>());
            let expected = [
                apply_random_graph(seed, &mut inputs, &weight),
                inputs.into(),
            ]
            .concat();
            let compiled = compile(
                move |inputs: &mut [Tensor3d<Graph>; 2], weight: &Tensor3d<Graph>| {
                    apply_random_graph(seed, inputs, weight)
                },
            )
            .on::<Cuda>();
            for actual in [
                [
                    apply_random_graph(seed, &mut eager_inputs, &weight.to()),
                    eager_inputs.into(),
                ]
                .concat(),
                [
                    compiled.run(&mut compiled_inputs, &weight.to()),
                    compiled_inputs.into(),
                ]
                .concat(),
            ] {
                for (actual, expected) in actual.iter().zip(&expected) {
                    assert_close(
                        &(actual + 1.0),
                        &(expected + 1.0),
                        1e-7,
                        &format!("seed {seed}"),
                    );
                }
            }
        }
    });
}

#[test]
fn random_gradients_agree_at_other_sizes_than_the_traced_ones() {
    run_on_gpu(|| {
        for seed in 0..count_seeds(5) {
            let differentiate = move |inputs: &[Tensor3d<Graph>; 2]| {
                (apply_symbolic_graph(seed, inputs).tanh().sum_all()
                    + inputs[0].sum_all()
                    + inputs[1].sum_all())
                .grad(inputs)
            };
            let on_gpu = compile(differentiate).on::<Cuda>();
            for sizes in [[2, 3, 5], [3, 17, 40]] {
                let inputs = [2, 3].map(|seed| Tensor3d::randn_of(sizes, seed));
                for (actual, expected) in on_gpu
                    .run(&inputs.to::<Cuda>())
                    .iter()
                    .zip(compile(differentiate).run(&inputs))
                {
                    assert_close(actual, &expected, 1e-7, &format!("seed {seed}"));
                }
            }
        }
    });
}
