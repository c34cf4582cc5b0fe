use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 7]>::zeros();
    let _ = x.chunk::<Axis<1>, 3>();
}
