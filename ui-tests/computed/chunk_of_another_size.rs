use shapewise::prelude::*;

dims! { Hidden = 2 }

fn main() {
    let x = Tensor::<shape![3 * Hidden]>::arange();
    let _ = x.chunk_as::<Axis<0>, Hidden, 2>();
}
