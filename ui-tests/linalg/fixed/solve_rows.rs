use shapewise::prelude::*;

fn main() {
    let result = Tensor::<shape![3, 3]>::eye().solve(Tensor::<shape![3]>::arange());
    assert_eq!(result.sizes(), [3]);
    assert_eq!(result.to_vec(), [0.0, 1.0, 2.0]);
}
