use shapewise::prelude::*;

fn main() {
    let x = Tensor::<(Size<50257>,)>::zeros();
    let _ = x.reshape::<shape![29, 1733]>();
}
