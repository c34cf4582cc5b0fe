use shapewise::prelude::*;

fn main() {
    let (counts, weights) = (tensor![3i64], tensor![0.5f64]);
    let result = counts.cast::<f64>() * weights;
    assert_eq!(result, [1.5]);
}
