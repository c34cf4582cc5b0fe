use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![3]>::arange();
    let y = Tensor::<shape![3]>::arange();
    let result = x.dot(&y);
    assert_eq!(result.item(), 5.0);
}
