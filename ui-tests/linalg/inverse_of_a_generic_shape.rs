use shapewise::prelude::*;

fn invert<S: MatrixShape>(a: &Tensor<S>) -> Tensor<S> {
    a.inverse()
}

fn main() {
    let _ = invert(&tensor![[4.0]]);
}
