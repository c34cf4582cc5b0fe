use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::arange();
    let result = einsum!("ij->ji", x);
    assert_eq!(result.sizes(), [3, 2]);
    assert_eq!(result.to_vec(), [0.0, 3.0, 1.0, 4.0, 2.0, 5.0]);
}
