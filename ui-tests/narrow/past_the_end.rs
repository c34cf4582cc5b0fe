use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 197]>::zeros();
    let _ = x.narrow::<Axis<1>, dim![190], dim![8]>();
}
