use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![3, 3]>::arange();
    let result = x.diagonal();
    assert_eq!(result.sizes(), [3]);
    assert_eq!(result.to_vec(), [0.0, 4.0, 8.0]);
}
