use shapewise::prelude::*;

fn bias<N: Dim, H: Dim>(x: Tensor<(N, H)>, b: Tensor<(H,)>) {
    let result = x + b;
    assert_eq!(result.sizes(), [2, 2]);
    assert_eq!(result.to_vec(), [0.0, 2.0, 2.0, 4.0]);
}

fn main() {
    bias(arange([2, 2]), arange([2]));
}
