use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::arange();
    let y = Tensor::<shape![3]>::arange();
    let result = x.matvec(&y);
    assert_eq!(result.sizes(), [2]);
    assert_eq!(result.to_vec(), [5.0, 14.0]);
}
