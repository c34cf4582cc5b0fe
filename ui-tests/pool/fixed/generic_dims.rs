use shapewise::prelude::*;

fn apply<N: Dim>(x: Tensor<shape![1, N]>)
where
    shape![1, N]: shapewise::rules::Pool<shape![2], (Slide<2>,), shapewise::op::max_pool>,
{
    let result = x.max_pool1d::<2, 2>();
    assert_eq!(result.sizes(), [1, 3]);
    assert_eq!(result.to_vec(), [1.0, 3.0, 5.0]);
}

fn main() {
    apply(Tensor::<shape![1, 6]>::arange());
}
