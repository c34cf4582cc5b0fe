use shapewise::prelude::*;

fn main() {
    let (counts, weights) = (tensor![3i64], tensor![0.5f64]);
    let _ = counts * weights;
}
