use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![1, 3, 2, 2]>::arange();
    let result = x.max_pool2d::<2, 1>();
    assert_eq!(result.sizes(), [1, 3, 1, 1]);
    assert_eq!(result.to_vec(), [3.0, 7.0, 11.0]);
}
