use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![4]>::zeros();
    let _ = x.max_pool2d::<2, 2>();
}
