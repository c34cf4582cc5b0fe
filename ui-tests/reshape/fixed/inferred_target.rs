use shapewise::prelude::*;

fn main() {
    let result: Tensor<shape![6]> = Tensor::<shape![2, 3]>::arange().reshape();
    assert_eq!(result.sizes(), [6]);
    assert_eq!(result.to_vec(), [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
}
