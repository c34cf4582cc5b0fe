use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::zeros();
    let _: Tensor<shape![2, 3]> = x.matmul(Tensor::<shape![3, 5]>::zeros());
}
