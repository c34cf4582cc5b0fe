use shapewise::prelude::*;

fn heads<E: Dim, H: Dim, D: Dim>(x: Tensor<(E,)>) -> Tensor<(H, D)> {
    x.split::<E, H, D>()
}

fn main() {
    let _: Tensor<shape![2, 3]> = heads(Tensor::<shape![6]>::zeros());
}
