use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![3, 4]>::arange();
    let y = Tensor::<shape![4, 3]>::arange();
    let result = einsum!("ij,ji->", x, y);
    assert_eq!(result.item(), 440.0);
}
