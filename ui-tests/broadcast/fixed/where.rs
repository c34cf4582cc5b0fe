use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::arange();
    let y = Tensor::<shape![3]>::arange();
    let result = x.gt(0.0).where_(&x, &y);
    assert_eq!(result.sizes(), [2, 3]);
    assert_eq!(result.to_vec(), [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
}
