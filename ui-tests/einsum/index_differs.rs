use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3, 4]>::zeros();
    let y = Tensor::<shape![2, 5, 6]>::zeros();
    let _ = einsum!("bij,bjk->bik", x, y);
}
