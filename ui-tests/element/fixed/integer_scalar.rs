use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2]>::arange();
    let result = x * 2.0;
    assert_eq!(result.sizes(), [2]);
    assert_eq!(result.to_vec(), [0.0, 2.0]);
}
