use shapewise::prelude::*;

fn main() {
    let _: Tensor<shape![7]> = Tensor::<shape![2, 3]>::zeros().reshape();
}
