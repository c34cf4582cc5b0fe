use shapewise::prelude::*;

fn apply<N: Dim + shapewise::rules::SameSize<dim![3]>>(x: Tensor<(N,)>) {
    let result = x.rename::<N, dim![3]>();
    assert_eq!(result.sizes(), [3]);
    assert_eq!(result.to_vec(), [0.0, 1.0, 2.0]);
}

fn main() {
    apply(Tensor::<shape![3]>::arange());
}
