use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::arange();
    let y = Tensor::<shape![2, 3]>::arange();
    let result = x.masked_fill(y.gt(0.0), 1.0);
    assert_eq!(result.sizes(), [2, 3]);
    assert_eq!(result.to_vec(), [0.0, 1.0, 1.0, 1.0, 1.0, 1.0]);
}
