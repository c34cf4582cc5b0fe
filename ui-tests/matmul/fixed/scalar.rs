use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::arange();
    let result = x * 2.0;
    assert_eq!(result.sizes(), [2, 3]);
    assert_eq!(result.to_vec(), [0.0, 2.0, 4.0, 6.0, 8.0, 10.0]);
}
