use shapewise::prelude::*;

fn main() {
    let x = Matrix::<4, 4>::arange();
    let result = slice!(x, ..., 0);
    assert_eq!(result.to_vec(), [0.0, 4.0, 8.0, 12.0]);
}
