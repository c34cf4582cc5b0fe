use shapewise::prelude::*;

fn main() {
    let x = Matrix::<4, 4>::arange();
    let _ = slice!(x, 1, 1, 1..);
}
