use shapewise::prelude::*;

fn main() {
    let (p, h) = (Matrix::<2, 2>::eye(), Matrix::<1, 2>::ones());
    let result = p + h.rename::<Axis<0>, One>();
    assert_eq!(result.to_vec(), [2.0, 1.0, 1.0, 2.0]);
}
