use shapewise::prelude::*;

fn make_column(v: Vector<2>) -> Matrix<2, 1> {
    v.unsqueeze::<Axis<1>>()
}

fn main() {
    let _ = make_column(Vector::ones());
}
