use shapewise::prelude::*;

fn main() {
    let x = Matrix::<4, 4>::arange();
    let result = slice!(x, 3.., 2..4);
    assert_eq!(result.to_vec(), [14.0, 15.0]);
}
