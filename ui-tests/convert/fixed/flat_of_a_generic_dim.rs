use shapewise::prelude::*;

fn apply<N: StaticDim>(x: Tensor<shape![N, 3]>)
where
    shape![N, 3]: shapewise::rules::ElementCount,
{
    let result = x.to_flat();
    assert_eq!(result[..], [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
}

fn main() {
    apply(Tensor::<shape![2, 3]>::arange());
}
