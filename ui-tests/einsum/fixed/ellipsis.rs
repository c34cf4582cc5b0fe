use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::arange();
    let y = Tensor::<shape![1, 3]>::arange();
    let result = einsum!("...i,...i->...", x, y);
    assert_eq!(result.sizes(), [2]);
    assert_eq!(result.to_vec(), [5.0, 14.0]);
}
