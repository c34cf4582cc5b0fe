use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::arange();
    let y = Tensor::<shape![2, 1]>::arange();
    let result = x.lt(y * 3.0 + 1.0);
    assert_eq!(result.sizes(), [2, 3]);
    assert_eq!(result.to_vec(), [true, false, false, true, false, false]);
}
