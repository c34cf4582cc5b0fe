use shapewise::prelude::*;

fn main() {
    let x = Matrix::<4, 4>::arange();
    let result = slice!(x, 0, ..; 2);
    assert_eq!(result.to_vec(), [0.0, 2.0]);
}
