use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![1, 3, 2, 2]>::zeros();
    let _ = x.max_pool2d::<3, 1>();
}
