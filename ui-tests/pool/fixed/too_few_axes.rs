use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![4]>::arange();
    let result = x.max_pool1d::<2, 2>();
    assert_eq!(result.sizes(), [2]);
    assert_eq!(result.to_vec(), [1.0, 3.0]);
}
