use shapewise::prelude::*;

fn main() {
    let x = Matrix::<4, 4>::arange();
    let result = slice!(x, 1);
    assert_eq!(result.to_vec(), [4.0, 5.0, 6.0, 7.0]);
}
