//! Seeded random graphs give the same results as eager mode, with each pass on and off.

use crate::generated::{Tensor3d, apply_random_graph, apply_symbolic_graph};
use shapewise::Passes;
use shapewise::prelude::*;
use std::sync::atomic::{AtomicUsize, Ordering};

fn list_pass_settings() -> [Passes; 7] {
    let all_passes = Passes::ALL;
    [
        all_passes,
        Passes::NONE,
        Passes {
            common_subexpressions: false,
            ..all_passes
        },
        Passes {
            constants: false,
            ..all_passes
        },
        Passes {
            fusion: false,
            ..all_passes
        },
        Passes {
            reuse: false,
            ..all_passes
        },
        Passes {
            packing: false,
            ..all_passes
        },
    ]
}

#[test]
fn compiled_matches_eager() {
    let count = if cfg!(debug_assertions) { 120 } else { 1200 };
    for seed in 0..count {
        let sizes = [
            [1, 1, 1],
            [2, 3, 5],
            [3, 700, 3],
            [1, 9, 70],
            [2, 40, 33],
            [5, 19, 140],
            [1, 2, 600],
            [2, 0, 4],
        ][seed as usize / 2 % 8];
        let sizes = if sizes[1] > 100 && seed % 5 > 0 {
            [200, 12, 3]
        } else {
            sizes
        };
        let weight = Tensor3d::randn_of([2, sizes[2], sizes[2]], 1);
        let make_inputs = || {
            [
                Tensor3d::randn_of([sizes[0], sizes[2], sizes[1]], 2).t(),
                Tensor3d::randn_of(sizes, 3),
            ]
        };
        let mut updated_inputs = make_inputs();
        let expected = [
            apply_random_graph(seed, &mut updated_inputs, &weight),
            updated_inputs.into(),
        ]
        .concat();
        for passes in list_pass_settings() {
            let mut compiled = compile(
                move |inputs: &mut [Tensor3d<Graph>; 2], weight: &Tensor3d<Graph>| {
                    apply_random_graph(seed, inputs, weight)
                },
            )
            .with_passes(passes);
            let mut updated_inputs = make_inputs();
            let actual = [
                compiled.run(&mut updated_inputs, &weight),
                updated_inputs.into(),
            ]
            .concat();
            let is_close = actual
                .iter()
                .zip(&expected)
                .all(|(actual, expected)| actual.allclose(expected, 1e-7));
            assert!(
                is_close,
                "seed {seed}, {sizes:?}, {passes:?}:\n{}",
                compiled.plan(&mut make_inputs(), &weight)
            );
        }
    }
}

#[test]
fn gradients_do_not_depend_on_the_passes() {
    for seed in 0..if cfg!(debug_assertions) { 30 } else { 300 } {
        let sizes = [[2, 3, 5], [40, 12, 3], [3, 19, 140]][seed as usize % 3];
        let arguments = (
            [Tensor3d::randn_of(sizes, 2), Tensor3d::randn_of(sizes, 3)],
            Tensor3d::randn_of([2, sizes[2], sizes[2]], 1),
        );
        let differentiate = move |arguments: &([Tensor3d<Graph>; 2], Tensor3d<Graph>)| {
            apply_random_graph(seed, &mut arguments.0.clone(), &arguments.1)[0]
                .tanh()
                .sum_all()
                .grad(arguments)
        };
        let [actual, expected] = [Passes::ALL, Passes::NONE]
            .map(|passes| compile(differentiate).with_passes(passes).run(&arguments))
            .map(|([a, b], weight)| [a, b, weight]);
        for (actual, expected) in actual.iter().zip(expected) {
            assert!(
                actual.allclose(&expected, 1e-7 * (1.0 + expected.abs().max_all().item())),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn eager_compiled_and_decomposed_agree_at_sizes_other_than_the_traced_ones() {
    static TRACE_COUNT: AtomicUsize = AtomicUsize::new(0);
    let all_sizes = [
        [2, 3, 5],
        [1, 1, 1],
        [4, 4, 4],
        [1, 70, 9],
        [3, 19, 140],
        [40, 2, 3],
    ];
    for seed in 0..if cfg!(debug_assertions) { 60 } else { 600 } {
        let differentiate = move |inputs: &[Tensor3d<Graph>; 2]| {
            TRACE_COUNT.fetch_add(1, Ordering::Relaxed);
            let y = apply_symbolic_graph(seed, inputs);
            let [first, second] = y.tanh().sum_all().grad(inputs);
            [y, first, second]
        };
        let functions = [
            compile(differentiate),
            compile(differentiate).with_decomposition(),
        ];
        for &sizes in all_sizes.iter().cycle().skip(seed as usize).take(4) {
            let inputs = [2, 3].map(|seed| Tensor3d::randn_of(sizes, seed));
            let eager = apply_symbolic_graph(seed, &inputs);
            let [fused, decomposed] = functions.each_ref().map(|function| function.run(&inputs));
            for (actual, expected) in decomposed.iter().zip(&fused).chain([(&fused[0], &eager)]) {
                let tolerance = 1e-7 * (1.0 + expected.abs().max_all().item());
                assert!(
                    actual.allclose(expected, tolerance),
                    "seed {seed} at {sizes:?}"
                );
            }
        }
        assert_eq!(TRACE_COUNT.swap(0, Ordering::Relaxed), 2, "seed {seed}");
    }
}
