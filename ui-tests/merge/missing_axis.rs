use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::zeros();
    let _ = x.merge::<Axis<2>, dim![6]>();
}
