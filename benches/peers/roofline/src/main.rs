//! The roofline: minimal loops that do a row's arithmetic, or move its bytes, and nothing else.
//!
//! Each thread repeats its own partition, so they never wait for each other.

use fearless_simd::{Level, Simd, dispatch, prelude::*};
use memmap2::MmapMut;
use std::hint::black_box;
use worker::{Case, Job};

/// Enough independent multiply-adds to keep every unit busy.
const ACCUMULATOR_COUNT: usize = 12;

#[inline(always)]
fn multiply_add<S: Simd>(simd: S, flops: usize) {
    let [factor, term] = black_box([0.5, 1.0]).map(|x| S::f32s::splat(simd, x));
    let mut sums = black_box([term; ACCUMULATOR_COUNT]);
    for _ in 0..flops / (2 * ACCUMULATOR_COUNT * S::f32s::LEN) {
        for sum in &mut sums {
            *sum = sum.mul_add(factor, term);
        }
    }
    black_box(sums);
}

#[inline(always)]
fn stream(inputs: &[&[u32]], out: Option<&mut [u32]>) {
    match (inputs, out) {
        ([a], None) => _ = black_box(a.iter().fold(0, |all, x| all ^ x)),
        ([a, b], None) => _ = black_box(a.iter().zip(*b).fold(0, |all, (a, b)| all ^ a ^ b)),
        ([a], Some(out)) => (out.iter_mut().zip(*a)).for_each(|(out, a)| *out = !a),
        ([a, b], Some(out)) => {
            (out.iter_mut().zip(*a).zip(*b)).for_each(|((out, a), b)| *out = a ^ b)
        }
        ([a, b, c], Some(out)) => {
            (out.iter_mut().zip(*a).zip(*b).zip(*c)).for_each(|(((out, a), b), c)| *out = a ^ b ^ c)
        }
        _ => unreachable!("no row has such operands"),
    }
}

/// Aligned, faulted in, and on huge pages where the system has them.
fn map_pages(bytes: usize) -> MmapMut {
    let mut map = MmapMut::map_anon(bytes.next_multiple_of(2 << 20) + (2 << 20)).unwrap();
    #[cfg(target_os = "linux")]
    map.advise(memmap2::Advice::HugePage).unwrap();
    map.fill(1);
    map
}

fn prepare(case: &Case) -> Option<Job> {
    let (cost, threads) = (&case.cost, worker::threads());
    if cost.flops == 0 && cost.passes == 0 {
        return None;
    }
    let flops = cost.flops * (1 + usize::from(case.double)) / threads;
    let (reads, writes, passes, bytes) = (
        cost.reads,
        cost.writes,
        cost.passes,
        cost.bytes / threads / 4 * 4,
    );
    let mut partitions: Vec<Vec<_>> = (0..threads)
        .map(|_| (0..reads + passes).map(|_| map_pages(bytes)).collect())
        .collect();
    let run_partition = move |maps: &mut [MmapMut], repetitions: usize| {
        // The offset avoids 4K aliasing between the loads and the stores.
        let mut buffers: Vec<&mut [u32]> = (maps.iter_mut().enumerate())
            .map(|(index, map)| bytemuck::cast_slice_mut(&mut map[index * 1472..][..bytes]))
            .collect();
        let (inputs, outputs) = buffers.split_at_mut(reads);
        let inputs: Vec<&[u32]> = inputs.iter().map(|input| &**input).collect();
        for _ in 0..repetitions {
            dispatch!(Level::new(), simd => multiply_add(simd, flops));
            for out in &mut *outputs {
                dispatch!(Level::new(), _ => stream(black_box(&inputs), writes.then_some(out)));
            }
        }
    };
    let repeat = move |repetitions| {
        std::thread::scope(|scope| {
            let (first_partition, other_partitions) = partitions.split_first_mut().unwrap();
            for maps in other_partitions {
                scope.spawn(move || run_partition(maps, repetitions));
            }
            run_partition(first_partition, repetitions);
        })
    };
    Some(Job {
        result: vec![],
        repeat: Box::new(repeat),
    })
}

fn main() {
    worker::serve(prepare);
}
