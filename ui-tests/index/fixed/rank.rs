use shapewise::prelude::*;

fn main() {
    let result = Tensor::<shape![2, 3]>::arange()[[1, 0]];
    assert_eq!(result, 3.0);
}
