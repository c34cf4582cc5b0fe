use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3, 4]>::zeros();
    let y = Tensor::<shape![5, 4, 6]>::zeros();
    let _ = x.matmul(&y);
}
