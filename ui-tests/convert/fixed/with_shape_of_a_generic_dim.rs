use shapewise::prelude::*;

fn fix_size<C: Dim>(x: &Tensor<(C,)>) -> Tensor<shape![2]> {
    x.try_with_shape().unwrap()
}

fn main() {
    let result = fix_size(&ones([2]));
    assert_eq!(result.to_vec(), [1.0, 1.0]);
}
