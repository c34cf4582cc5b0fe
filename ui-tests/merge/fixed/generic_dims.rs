use shapewise::prelude::*;

fn apply<N: Dim>(x: Tensor<shape![N, 3]>)
where
    Dyn: ProductOf<N, dim![3]>,
{
    let result = x.merge::<Axis<0>, Dyn>();
    assert_eq!(result.sizes(), [6]);
    assert_eq!(result.to_vec(), [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
}

fn main() {
    apply(Tensor::<shape![2, 3]>::arange());
}
