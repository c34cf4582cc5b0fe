use shapewise::prelude::*;

fn halve<T: Float>(x: &Tensor<shape![1], T>) -> Tensor<shape![1], T> {
    x * literal(0.5)
}

fn main() {
    let result = halve(&tensor![3.0]);
    assert_eq!(result.to_vec(), [1.5]);
}
