use shapewise::prelude::*;

fn heads<E: Factors<H, D>, H: Dim, D: Dim>(x: Tensor<(E,)>) -> Tensor<(H, D)> {
    x.split::<E, H, D>()
}

fn main() {
    let result: Tensor<shape![12, 64]> = heads(Tensor::<shape![768]>::arange());
    assert_eq!(result.sizes(), [12, 64]);
    assert_eq!(result.to_vec()[548..552], [548.0, 549.0, 550.0, 551.0]);
}
