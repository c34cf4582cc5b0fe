use shapewise::prelude::*;

fn apply<N: StaticDim>(x: Tensor<shape![N, 3]>) {
    let _ = x.to_flat();
}

fn main() {
    apply(Tensor::<shape![2, 3]>::zeros());
}
