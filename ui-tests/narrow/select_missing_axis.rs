use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2]>::zeros();
    let _ = x.select::<Axis<1>>(0);
}
