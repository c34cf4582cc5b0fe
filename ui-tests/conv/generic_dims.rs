use shapewise::prelude::*;

fn apply<N: Dim>(x: Tensor<shape![1, 2, N]>) {
    let _ = x.conv1d::<1, 0>(Tensor::<shape![3, 2, 3]>::zeros());
}

fn main() {
    apply(Tensor::<shape![1, 2, 5]>::zeros());
}
