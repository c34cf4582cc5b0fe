use shapewise::prelude::*;

fn frame<N: Dim + shapewise::rules::Padded<1, 1>>(x: Tensor<(N,)>) {
    let result = x.pad::<N, 1, 1>(Pad::Replicate);
    assert_eq!(result.sizes(), [4]);
    assert_eq!(result.to_vec(), [0.0, 0.0, 1.0, 1.0]);
}

fn main() {
    frame(arange([2]));
}
