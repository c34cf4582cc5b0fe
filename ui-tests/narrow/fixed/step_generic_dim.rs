use shapewise::prelude::*;

fn apply<N: Dim + shapewise::rules::Stepped<2>>(x: Tensor<(N,)>) {
    let result = x.step_by::<N, 2>();
    assert_eq!(result.sizes(), [3]);
    assert_eq!(result.to_vec(), [0.0, 2.0, 4.0]);
}

fn main() {
    apply(Tensor::<shape![5]>::arange());
}
