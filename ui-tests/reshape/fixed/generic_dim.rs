use shapewise::prelude::*;

fn pairs<N: Dim>(x: Tensor<shape![N, 6]>)
where
    shape![N, 6]: ReshapeTo<shape![N, 2, 3]>,
{
    let result = x.reshape::<shape![N, 2, 3]>();
    assert_eq!(result.sizes(), [4, 2, 3]);
    assert_eq!(result.to_vec()[17..21], [17.0, 18.0, 19.0, 20.0]);
}

fn main() {
    pairs(Tensor::<shape![4, 6]>::arange());
}
