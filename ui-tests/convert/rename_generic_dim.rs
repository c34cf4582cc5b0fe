use shapewise::prelude::*;

fn apply<N: Dim>(x: Tensor<(N,)>) {
    let _ = x.rename::<N, dim![3]>();
}

fn main() {
    apply(Tensor::<shape![3]>::zeros());
}
