use shapewise::prelude::*;

fn takes<const N: usize>(_: Tensor<shape![N]>) {}

fn main() {
    takes(Tensor::<shape![2]>::zeros());
}
