use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![3, 28, 28]>::zeros();
    let y = Tensor::<shape![8, 3, 5, 5]>::zeros();
    let _ = x.conv2d::<1, 0>(&y);
}
