use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![1, 3, 4, 4]>::zeros();
    let y = Tensor::<shape![8, 3, 7, 7]>::zeros();
    let _ = x.conv2d::<1, 1>(&y);
}
