use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![1, 3, 4, 4]>::zeros();
    let _ = x.avg_pool2d::<2, 0>();
}
