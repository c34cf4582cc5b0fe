use shapewise::prelude::*;

fn grow<N: Dim>(cache: Tensor<shape![N]>) {
    let _ = cache.concat::<Axis<0>>(tensor![1.0]);
}

fn main() {
    grow(zeros([2]));
}
