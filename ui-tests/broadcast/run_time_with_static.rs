use shapewise::prelude::*;

fn main() {
    let _ = zeros([3]) + Tensor::<shape![3]>::zeros();
}
