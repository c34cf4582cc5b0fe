use shapewise::prelude::*;

fn apply<N: Dim>(x: Tensor<shape![N, 3]>) {
    let _ = x.merge::<Axis<0>, Dyn>();
}

fn main() {
    apply(Tensor::<shape![2, 3]>::zeros());
}
