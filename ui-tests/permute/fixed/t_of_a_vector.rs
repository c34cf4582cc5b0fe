use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![3]>::arange();
    let result = x.unsqueeze::<Axis<1>>();
    assert_eq!(result.sizes(), [3, 1]);
    assert_eq!(result.to_vec(), [0.0, 1.0, 2.0]);
}
