use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3, 4]>::arange();
    let y = Tensor::<shape![4, 5]>::arange();
    let result = einsum!("...ij,jk->...ik", x, y);
    assert_eq!(result.sizes(), [2, 3, 5]);
    assert_eq!(result.to_vec()[21..25], [620.0, 690.0, 760.0, 830.0]);
}
