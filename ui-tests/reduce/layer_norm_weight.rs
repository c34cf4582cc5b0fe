use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::zeros();
    let y = Tensor::<shape![2]>::zeros();
    let _ = x.layer_norm(&y, &y, 1e-5);
}
