use shapewise::prelude::*;

fn grow<N: Dim + AddDim<One>>(cache: Tensor<shape![N]>) {
    let result = cache.concat::<Axis<0>>(tensor![1.0]);
    assert_eq!(result.sizes(), [3]);
    assert_eq!(result.to_vec(), [0.0, 1.0, 1.0]);
}

fn main() {
    grow(arange([2]));
}
