use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 2]>::arange();
    let result = x.cast::<f64>().matmul(x.cast::<f64>());
    assert_eq!(result.sizes(), [2, 2]);
    assert_eq!(result.to_vec(), [2.0, 3.0, 6.0, 11.0]);
}
