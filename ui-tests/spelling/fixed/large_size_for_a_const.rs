use shapewise::prelude::*;

fn takes<N: Dim>(_: Tensor<shape![N]>) -> Option<usize> {
    N::STATIC
}

fn main() {
    assert_eq!(takes(Tensor::<shape![50257]>::zeros()), Some(50257));
}
