use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![5, 2]>::zeros();
    let _ = x.cross(&x);
}
