use shapewise::prelude::*;

fn bias<N: Dim, H: Dim>(x: Tensor<(N, H)>, b: Tensor<(N,)>) {
    let _ = x + b;
}

fn main() {
    bias(zeros([2, 2]), zeros([2]));
}
