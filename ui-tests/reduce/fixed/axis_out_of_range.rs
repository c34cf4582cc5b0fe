use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::arange();
    let result = x.sum::<Axis<1>>();
    assert_eq!(result.sizes(), [2]);
    assert_eq!(result.to_vec(), [3.0, 12.0]);
}
