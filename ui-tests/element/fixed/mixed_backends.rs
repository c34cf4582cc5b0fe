use shapewise::prelude::*;

fn main() {
    let result = Tensor::<shape![2, 2]>::arange() + Matrix::<2, 2>::eye().to::<Heap>();
    assert_eq!(result.sizes(), [2, 2]);
    assert_eq!(result.to_vec(), [1.0, 1.0, 2.0, 4.0]);
}
