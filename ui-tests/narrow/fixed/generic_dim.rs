use shapewise::prelude::*;

fn apply<N: Dim + shapewise::rules::Contains<dim![1], dim![2]>>(x: Tensor<(N,)>) {
    let result = x.narrow::<N, dim![1], dim![2]>();
    assert_eq!(result.sizes(), [2]);
    assert_eq!(result.to_vec(), [1.0, 2.0]);
}

fn main() {
    apply(Tensor::<shape![4]>::arange());
}
