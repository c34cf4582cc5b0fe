use shapewise::prelude::*;

fn apply<S: Shape>(x: Tensor<S>) {
    let _ = x.matmul(Tensor::<shape![3, 5]>::zeros());
}

fn main() {
    apply(Tensor::<shape![2, 3]>::zeros());
}
