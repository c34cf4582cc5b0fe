use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3, 4]>::zeros();
    let y = Tensor::<shape![4, 5]>::zeros();
    let _ = einsum!("ij,jk->ik", x, y);
}
