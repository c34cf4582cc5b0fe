use shapewise::prelude::*;

fn heads<E: Factors<H, D>, H: Dim, D: Dim>(x: Tensor<(E,)>) -> Tensor<(H, D)> {
    x.split::<E, H, D>()
}

fn main() {
    let _: Tensor<shape![12, 60]> = heads(Tensor::<shape![768]>::zeros());
}
