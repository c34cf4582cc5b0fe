use shapewise::prelude::*;

fn halve<T: Float>(x: &Tensor<shape![1], T>) -> Tensor<shape![1], T> {
    x * 0.5
}

fn main() {
    let _ = halve(&tensor![3.0]);
}
