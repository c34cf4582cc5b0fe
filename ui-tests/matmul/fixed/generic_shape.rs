use shapewise::prelude::*;

fn apply<S: Shape + MatMul<shape![3, 5]>>(x: Tensor<S>) {
    let result = x.matmul(Tensor::<shape![3, 5]>::arange());
    assert_eq!(result.sizes(), [2, 5]);
    assert_eq!(
        result.to_vec(),
        [25.0, 28.0, 31.0, 34.0, 37.0, 70.0, 82.0, 94.0, 106.0, 118.0]
    );
}

fn main() {
    apply(Tensor::<shape![2, 3]>::arange());
}
