use shapewise::prelude::*;

fn main() {
    let mut x = Tensor::<shape![3]>::zeros();
    x += Tensor::<shape![2, 3]>::zeros();
}
