use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 2, 2, 2, 2, 4]>::zeros();
    let _ = x.split::<Axis<5>, dim![2], dim![2]>();
}
