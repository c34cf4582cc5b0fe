use shapewise::prelude::*;

fn heads<E: Factors<H, D>, H: Dim, D: Dim>(x: Tensor<(E,)>) -> Tensor<(H, D)> {
    x.split::<E, H, D>()
}

fn main() {
    let result: Tensor<shape![2, 3]> = heads(Tensor::<shape![6]>::arange());
    assert_eq!(result.sizes(), [2, 3]);
    assert_eq!(result.to_vec(), [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
}
