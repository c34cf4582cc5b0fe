use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![3, 1]>::zeros();
    let _: Tensor<shape![3, 5]> = x + Tensor::<shape![4]>::zeros();
}
