use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2]>::arange();
    let result = x.select::<Axis<0>>(0);
    assert_eq!(result.item(), 0.0);
}
