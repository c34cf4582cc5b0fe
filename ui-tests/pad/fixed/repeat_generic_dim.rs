use shapewise::prelude::*;

fn twice<N: Dim + shapewise::rules::Repeated<2>>(x: Tensor<(N,)>) {
    let result = x.repeat::<N, 2>();
    assert_eq!(result.sizes(), [4]);
    assert_eq!(result.to_vec(), [0.0, 1.0, 0.0, 1.0]);
}

fn main() {
    twice(arange([2]));
}
