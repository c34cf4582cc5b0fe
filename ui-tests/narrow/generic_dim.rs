use shapewise::prelude::*;

fn apply<N: Dim>(x: Tensor<(N,)>) {
    let _ = x.narrow::<N, dim![1], dim![2]>();
}

fn main() {
    apply(Tensor::<shape![4]>::zeros());
}
