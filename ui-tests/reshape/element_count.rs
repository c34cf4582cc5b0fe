use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3, 4]>::zeros();
    let _ = x.reshape::<shape![5, 5]>();
}
