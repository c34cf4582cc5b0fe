use shapewise::prelude::*;

fn takes<const N: usize>(_: Tensor<shape![const N]>) -> usize {
    N
}

fn main() {
    assert_eq!(
        takes(Tensor::<shape![1]>::zeros().with_shape::<(Size<1>,)>()),
        1
    );
}
