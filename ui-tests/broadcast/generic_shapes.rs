use shapewise::prelude::*;

fn add<L: Shape, R: Shape>(a: Tensor<L>, b: Tensor<R>) {
    let _ = a + b;
}

fn main() {
    add(zeros([2]), zeros([2]));
}
