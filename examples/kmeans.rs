//! K-means, with a number of points that is known only at run time.
use shapewise::prelude::*;
use std::time::Instant;

dims! { Point; Feature = 16; Cluster = 12 }

/// The mean squared distance from a point to its centre.
fn kmeans(x: &Tensor<shape![Point, Feature]>, iteration_count: usize) -> f32 {
    // A point's norm is the same for every centre, so it does not change which is nearest.
    let distances = |centres: &Tensor<shape![Cluster, Feature]>| {
        centres.square().sum::<Feature>() - 2.0 * x.matmul(centres.t())
    };
    let mut centres = x.slice::<Point>(0, Cluster);
    for _ in 0..iteration_count {
        let members = distances(&centres).argmin::<Cluster>().one_hot(Cluster);
        centres = members.t().matmul(x) / members.sum_keepdim::<Point>().t().maximum(1.0);
    }
    (distances(&centres).min::<Cluster>() + x.square().sum::<Feature>())
        .mean_all()
        .item()
}

fn main() {
    let x = uniform((Point(100_000), Feature), 0);
    let start = Instant::now();
    let inertia = kmeans(&x, 20);
    println!(
        "spread {inertia:.2} in {:.4} s",
        start.elapsed().as_secs_f64()
    );
    // Around one centre it would be 16 / 12.
    assert!(inertia < 1.1);
}
