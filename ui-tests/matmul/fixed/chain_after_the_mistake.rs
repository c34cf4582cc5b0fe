use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::arange();
    let y = Tensor::<shape![3, 5]>::arange();
    let result = x.matmul(&y).relu().sum::<Axis<0>>() + 1.0;
    assert_eq!(result.sizes(), [5]);
    assert_eq!(result.to_vec(), [96.0, 111.0, 126.0, 141.0, 156.0]);
}
