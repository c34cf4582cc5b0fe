use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![5, 3]>::arange();
    let result = x.cross(&x + 1.0);
    assert_eq!(result.sizes(), [5, 3]);
    assert_eq!(result.to_vec()[10..14], [2.0, -1.0, -1.0, 2.0]);
}
