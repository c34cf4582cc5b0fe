use shapewise::prelude::*;

fn apply<N: Dim>(x: Tensor<(N,)>) {
    let _ = x.step_by::<N, 2>();
}

fn main() {
    apply(Tensor::<shape![5]>::zeros());
}
