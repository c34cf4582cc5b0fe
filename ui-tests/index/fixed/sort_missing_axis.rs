use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::arange();
    let result = (-x).sort::<Axis<1>>();
    assert_eq!(result, [[-2.0, -1.0, 0.0], [-5.0, -4.0, -3.0]]);
}
