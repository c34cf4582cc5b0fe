use shapewise::prelude::*;

fn make_column(v: Vector<2>) -> Matrix<2, 1> {
    v.unsqueeze::<Axis<1>>().into()
}

fn main() {
    let result = make_column(Vector::ones());
    assert_eq!(result.to_vec(), [1.0, 1.0]);
}
