use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 2]>::zeros();
    let _ = einsum!("ij,jk->ik", x);
}
