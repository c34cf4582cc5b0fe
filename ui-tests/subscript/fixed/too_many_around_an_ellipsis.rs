use shapewise::prelude::*;

fn main() {
    let x = Matrix::<4, 4>::arange();
    let result = slice!(x, 0, ..., 1);
    assert_eq!(result.to_vec(), [1.0]);
}
