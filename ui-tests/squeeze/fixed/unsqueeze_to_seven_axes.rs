use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![1, 1, 1, 1, 2]>::arange();
    let result = x.unsqueeze::<Axis<0>>();
    assert_eq!(result.sizes(), [1, 1, 1, 1, 1, 2]);
    assert_eq!(result.to_vec(), [0.0, 1.0]);
}
