use shapewise::prelude::*;

fn apply<N: Dim>(x: Tensor<shape![1, N]>) {
    let _ = x.max_pool1d::<2, 2>();
}

fn main() {
    apply(Tensor::<shape![1, 6]>::zeros());
}
