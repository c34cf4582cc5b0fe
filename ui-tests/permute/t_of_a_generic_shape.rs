use shapewise::prelude::*;

fn sum_transposed<S: Shape>(a: &Tensor<S>) -> Tensor<()> {
    a.t().sum_all()
}

fn main() {
    let _ = sum_transposed(&ones([2, 3]));
}
