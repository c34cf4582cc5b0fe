use shapewise::prelude::*;

fn main() {
    let mut x = Tensor::<shape![3]>::arange();
    x += Tensor::<shape![3]>::arange();
    assert_eq!(x, [0.0, 2.0, 4.0]);
}
