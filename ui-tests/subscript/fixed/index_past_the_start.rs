use shapewise::prelude::*;

fn main() {
    let x = Matrix::<4, 4>::arange();
    let result = slice!(x, -4, 2..);
    assert_eq!(result.to_vec(), [2.0, 3.0]);
}
