use shapewise::prelude::*;

fn main() {
    let (p, h) = (Matrix::<2, 2>::eye(), Matrix::<1, 2>::ones());
    let _ = p + h;
}
