use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![1, 3, 28, 28]>::zeros();
    let _: Tensor<shape![1, 8, 28, 28]> = x.conv2d::<1, 0>(Tensor::<shape![8, 3, 5, 5]>::zeros());
}
