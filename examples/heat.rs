//! The heat equation on a square, by slices, in place.
use shapewise::prelude::*;
use std::f32::consts::PI;
use std::time::Instant;

dims! { Row; Column }

const RATE: f32 = 0.2;

fn step(u: &mut Tensor<shape![Row, Column]>) {
    let neighbour_sum = slice!(u, ..-2, 1..-1)
        + slice!(u, 2.., 1..-1)
        + slice!(u, 1..-1, ..-2)
        + slice!(u, 1..-1, 2..);
    let change = RATE * (neighbour_sum - 4.0 * slice!(u, 1..-1, 1..-1));
    slice!(u.view_mut(), 1..-1, 1..-1).add_assign(change);
}

fn main() {
    let (side, steps) = (512, 200);
    let angle = 8.0 * PI / (side - 1) as f32;
    let wave = (arange((Row(side),)) * angle)
        .sin()
        .outer((arange((Column(side),)) * angle).sin());
    let (mut u, start) = (wave.clone(), Instant::now());
    (0..steps).for_each(|_| step(&mut u));
    println!(
        "peak {:.2} in {:.4} s",
        u.max_all(),
        start.elapsed().as_secs_f64()
    );
    // A wave keeps its form, and each step shrinks it by the same factor.
    let factor = 1.0 - 4.0 * RATE * (1.0 - angle.cos());
    assert!(u.allclose(&(wave * factor.powi(steps)), 1e-4));
}
