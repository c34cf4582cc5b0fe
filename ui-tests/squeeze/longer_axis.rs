use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 1]>::zeros();
    let _ = x.squeeze::<Axis<0>>();
}
