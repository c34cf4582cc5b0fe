use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3, 5]>::arange();
    let y = Tensor::<shape![3, 5]>::arange();
    let result = ((&x * &y).relu() * 2.0).sum::<Axis<0>>();
    assert_eq!(result.sizes(), [3, 5]);
    assert_eq!(result.to_vec()[10..14], [700.0, 814.0, 936.0, 1066.0]);
}
