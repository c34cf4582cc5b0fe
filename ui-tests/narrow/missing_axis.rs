use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![197]>::zeros();
    let _ = x.narrow::<Axis<1>, dim![0], dim![8]>();
}
