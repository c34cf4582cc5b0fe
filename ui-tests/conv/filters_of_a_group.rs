use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![1, 6, 9]>::zeros();
    let y = Tensor::<shape![7, 3, 3]>::zeros();
    let _ = x.conv1d_with::<Slide<1>, 2>(&y);
}
