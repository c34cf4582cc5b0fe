use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 1]>::arange();
    let result = x.select::<Axis<0>>(1);
    assert_eq!(result.sizes(), [1]);
    assert_eq!(result.to_vec(), [1.0]);
}
