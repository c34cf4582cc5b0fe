//! The memory that programs hold, and what happens when it runs out. Blocks are up to a quarter larger than
//! their tensors.

use crate::allocator::{MIB, get_live_mib, get_peak_mib, set_limit_mib};
use crate::run_isolated;
use shapewise::prelude::*;
use shapewise::{Cache, ErrorKind, clear_caches};
use std::panic::catch_unwind;

type Tensor2d<B = Heap> = Tensor<(Dyn, Dyn), f32, B>;
type Images<B = Heap> = Tensor<(Dyn, Dyn, Dyn, Dyn), f32, B>;

#[track_caller]
fn assert_live_below(limit_mib: usize) {
    assert!(get_live_mib() < limit_mib, "{} MiB", get_live_mib());
}

/// Each is 4 MiB, and maps a row of ones to itself.
fn make_weights(count: usize) -> Vec<Tensor2d> {
    (0..count)
        .map(|_| full([1024, 1024], 1.0 / 1024.0))
        .collect()
}

#[test]
fn overlapping_views_of_a_table_keep_one_packed_copy() {
    run_isolated(|| {
        let (table, queries) = (full([50_000, 128], 0.5), ones([4, 128]));
        let search =
            compile(|queries: &Tensor2d<Graph>, table: &Tensor2d<Graph>| queries.matmul(table.t()));
        let table_mib = get_live_mib();
        // Growing prefixes, and then a sliding window.
        for (start, len) in (0..6)
            .map(|step| (0, 45_000 + step))
            .chain((1..6).map(|step| (500 * step, 45_000)))
        {
            for _ in 0..2 {
                assert_eq!(
                    search.run(&queries, &table.slice::<Axis<0>>(start, Dyn(len)))[[3, len - 1]],
                    64.0
                );
            }
        }
        assert!(
            (3 * table_mib / 2..5 * table_mib / 2).contains(&get_peak_mib()),
            "{} MiB",
            get_peak_mib()
        );
    });
}

#[test]
fn packed_weights_stay_within_their_limit() {
    run_isolated(|| {
        Cache::PackedWeights.set_limit(10 * MIB);
        Cache::Buffers.set_limit(0);
        let ([too_large, first, second], x) = ([3, 2, 2].map(make_weights), ones([8, 1024]));
        let forward = compile(|x: &Tensor2d<Graph>, weights: &Vec<Tensor2d<Graph>>| {
            weights
                .iter()
                .fold(x.clone(), |x, weight| x.matmul(weight.t()))
        });
        let measure_growth_mib = |model: &Vec<Tensor2d>| {
            let before = get_live_mib();
            (0..3).for_each(|_| assert_eq!(forward.run(&x, model), x));
            get_live_mib().saturating_sub(before)
        };
        assert!(measure_growth_mib(&too_large) <= 1);
        assert!(measure_growth_mib(&first) >= 8);
        assert!(measure_growth_mib(&second) <= 1);
        // The second model has evicted the first, so it is the one with packed weights to clear.
        drop((too_large, first));
        let before = get_live_mib();
        clear_caches();
        assert!(before - get_live_mib() >= 8);
    });
}

#[test]
fn plans_do_not_accumulate_large_constants() {
    run_isolated(|| {
        Cache::Buffers.set_limit(0);
        let mask = compile(|x: &Tensor2d<Graph>| x * Tensor2d::<Graph>::ones_of(x.shape()).tril(0));
        for side in 1024..1040 {
            assert_eq!(mask.run(&ones([side, side]))[[5, 6]], 0.0);
        }
        assert_eq!(mask.plan_count(), 16);
        assert_live_below(2);
        let identity = compile(|x: &Tensor2d<Graph>| x * Tensor2d::<Graph>::eye_of(x.shape().0));
        for side in 1024..1050 {
            assert_eq!(identity.run(&ones([side, side]))[[5, 5]], 1.0);
        }
        // The limit of 32 MiB, and the two most recent plans.
        assert_live_below(52);
        identity.clear_plans();
        assert_live_below(2);
    });
}

#[test]
fn a_large_arena_is_retained_only_while_runs_need_it() {
    run_isolated(|| {
        let outer = compile(|x: &Tensor2d<Graph>| x.matmul(x.t()).select::<Axis<0>>(0) + 1.0);
        let measure_mib = |row_count: usize| {
            assert_eq!(outer.run(&ones([row_count, 1]))[[0]], 2.0);
            get_live_mib()
        };
        // 9,000 rows take 309 MiB, which exceeds the limit of the buffer pool.
        let is_retained = [9000, 9000, 8].map(|row_count| measure_mib(row_count) > 2);
        assert_eq!(is_retained, [false, true, false]);
    });
}

#[test]
fn gradients_of_wide_windows_take_a_few_times_the_input() {
    run_isolated(|| {
        let operands: (Images, Images) = (ones([1, 4, 1024, 1024]), ones([2, 4, 7, 7]));
        let convolution = compile(|(x, weight): &(Images<Graph>, Images<Graph>)| {
            x.conv2d::<1, 3>(weight)
                .sum_all()
                .grad(&(x.clone(), weight.clone()))
        });
        assert_eq!(convolution.run(&operands).0[[0, 0, 500, 500]], 2.0 * 49.0);
        // The windows of the 16 MiB input would take 784 MiB.
        assert!(get_peak_mib() < 7 * 16, "{} MiB", get_peak_mib());
        let mut pool = compile(|x: &Images<Graph>| x.max_pool2d::<7, 1>().sum_all().grad(x));
        assert!(pool.plan(&operands.0).arena_bytes() < 4 * 16 * MIB);
    });
}

#[test]
fn a_failed_allocation_clears_the_caches_and_retries() {
    run_isolated(|| {
        drop([8, 10, 12].map(|count| zeros([count, MIB])));
        assert!(get_live_mib() > 120);
        set_limit_mib(130);
        assert_eq!(ones([20, MIB])[[19, 7]], 1.0);
        let payload = catch_unwind(|| ones([40, MIB])).unwrap_err();
        assert!(
            payload
                .downcast_ref::<String>()
                .unwrap()
                .starts_with("cannot allocate")
        );
        assert_live_below(2);
    });
}

#[test]
fn a_run_that_cannot_allocate_is_an_error_and_changes_no_argument() {
    run_isolated(|| {
        // The product needs scratch memory for `f32` copies of its operands, after the weight is updated.
        let step = compile(
            |weight: &mut Tensor2d<Graph>, sgd: &mut Sgd<Graph>, x: &Tensor2d<Graph>| {
                sgd.step(weight, &weight.clone().square());
                let x = (x + weight.sum_all()).cast::<shapewise::bf16>();
                x.t().matmul(&x).cast::<f32>()
            },
        );
        let (mut weight, mut sgd, x) = (ones([3, 3]), Sgd::new(0.5), ones([MIB, 4]));
        let mut failure_count = 0;
        for spare_mib in (0..).step_by(4) {
            set_limit_mib(get_live_mib() + spare_mib);
            let Err(error) = step.try_run(&mut weight, &mut sgd, &x) else {
                break;
            };
            assert_eq!(
                (error.kind(), weight[[2, 2]], sgd.steps()),
                (ErrorKind::OutOfMemory, 1.0, 0)
            );
            failure_count += 1;
        }
        assert!(
            failure_count > 5,
            "the arena fails first, and then the scratch memory"
        );
        assert_eq!((weight[[2, 2]], sgd.steps()), (0.5, 1));
    });
}
