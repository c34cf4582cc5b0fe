//! Sharing, replays, and the caches of kernels.

use crate::{assert_close, format_output, is_rerun, rerun_test, run_on_gpu};
use shapewise::prelude::*;
use std::fs;

type Grid<B = Heap> = Tensor<(Dyn, Dyn), f32, B>;

fn normalize<B: Backend>(x: &Grid<B>, total: &mut Tensor<(), f32, B>) -> Grid<B> {
    *total += x.sum_all();
    (x.matmul(x.t()) * 0.1).softmax::<Axis<1>>().matmul(x)
}

#[test]
fn threads_share_a_compiled_function_and_replay_it_on_new_values() {
    run_on_gpu(|| {
        let compiled = &compile(normalize).on::<Cuda>();
        std::thread::scope(|scope| {
            for thread in 0..3 {
                scope.spawn(move || {
                    let mut expected_total = Tensor::scalar(0.0);
                    let mut total = expected_total.to::<Cuda>();
                    for seed in 0..20 {
                        let x = Grid::randn_of([5, 3], 100 * thread + seed);
                        assert_close(
                            &compiled.run(&x.to(), &mut total),
                            &normalize(&x, &mut expected_total),
                            1e-5,
                            "result",
                        );
                    }
                    assert_close(&(total + 100.0), &(expected_total + 100.0), 1e-5, "total");
                });
            }
        });
        assert_eq!(compiled.plan_count(), 1);
    });
}

#[test]
fn an_update_does_not_change_a_clone() {
    run_on_gpu(|| {
        let mut x = tensor![1.0, 2.0].to::<Cuda>();
        let copy = x.clone();
        Sgd::new(1.0).to::<Cuda>().step(&mut x, &copy);
        assert_eq!(
            (x.to_string(), copy.to_string()),
            ("[0. 0.]".into(), "[1. 2.]".into())
        );
    });
}

#[test]
fn the_disk_cache_stops_growing_with_new_sizes_and_survives_damage() {
    if is_rerun() {
        for len in 33..64 {
            let x = arange([len]).to::<Cuda>();
            assert_eq!(
                (x * len as f32).sum_all().item(),
                (len * len * (len - 1) / 2) as f32
            );
        }
        return;
    }
    let directory = tempfile::tempdir().unwrap();
    let run = || {
        let output = rerun_test(
            Cuda::open().is_err(),
            &[("SHAPEWISE_CACHE_DIR", directory.path().to_str().unwrap())],
        );
        assert!(output.status.success(), "{}", format_output(&output));
        let mut paths = Vec::from_iter(
            directory
                .path()
                .join("cuda")
                .read_dir()
                .unwrap()
                .map(|entry| entry.unwrap().path()),
        );
        paths.sort();
        Vec::from_iter(paths.into_iter().map(|path| {
            (
                fs::read(&path).unwrap().len(),
                path.metadata().unwrap().modified().unwrap(),
                path,
            )
        }))
    };
    let entries = run();
    assert!(
        (2..=8).contains(&entries.len()),
        "{} modules for two kernels at 31 sizes",
        entries.len()
    );
    assert_eq!(run(), entries);

    let mut flipped = fs::read(&entries[0].2).unwrap();
    flipped[100] ^= 1;
    fs::write(&entries[0].2, &flipped).unwrap();
    fs::write(&entries[1].2, "").unwrap();
    let repaired = run();
    assert!(
        fs::read(&entries[0].2).unwrap() != flipped
            && repaired[1].0 > 0
            && repaired[2..] == entries[2..]
    );
}
