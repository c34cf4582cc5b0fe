use shapewise::prelude::*;

fn grid<S: Shape + ReshapeTo<shape![2, 3]>>(x: Tensor<S>) {
    let result = x.reshape::<shape![2, 3]>();
    assert_eq!(result.sizes(), [2, 3]);
    assert_eq!(result.to_vec(), [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
}

fn main() {
    grid(Tensor::<shape![6]>::arange());
}
