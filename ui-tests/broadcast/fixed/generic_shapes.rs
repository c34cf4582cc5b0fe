use shapewise::prelude::*;

fn add<L: Shape + Broadcast<R>, R: Shape>(a: Tensor<L>, b: Tensor<R>) {
    let result = a + b;
    assert_eq!(result.sizes(), [2]);
    assert_eq!(result.to_vec(), [0.0, 2.0]);
}

fn main() {
    add(arange([2]), arange([2]));
}
