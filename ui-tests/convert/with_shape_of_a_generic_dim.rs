use shapewise::prelude::*;

fn fix_size<C: Dim>(x: &Tensor<(C,)>) -> Tensor<shape![2]> {
    x.with_shape()
}

fn main() {
    let _ = fix_size(&ones([2]));
}
