use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::arange();
    let y = Tensor::<shape![2]>::arange();
    let result = y.matmul(&x);
    assert_eq!(result.sizes(), [3]);
    assert_eq!(result.to_vec(), [3.0, 4.0, 5.0]);
}
