use shapewise::prelude::*;

fn takes<const N: usize>(_: Tensor<shape![const N]>) {}

fn main() {
    takes(Tensor::<shape![1]>::zeros());
}
