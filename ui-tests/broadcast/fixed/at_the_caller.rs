use shapewise::prelude::*;

fn add<L: Shape + Broadcast<R>, R: Shape>(a: Tensor<L>, b: Tensor<R>) {
    let result = a + b;
    assert_eq!(result.sizes(), [2, 3]);
    assert_eq!(result.to_vec(), [0.0, 2.0, 4.0, 3.0, 5.0, 7.0]);
}

fn main() {
    add(
        Tensor::<shape![2, 3]>::arange(),
        Tensor::<shape![3]>::arange(),
    );
}
