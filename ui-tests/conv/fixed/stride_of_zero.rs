use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![1, 3, 9]>::arange();
    let y = Tensor::<shape![8, 3, 3]>::arange();
    let result = x.conv1d::<1, 0>(&y);
    assert_eq!(result.sizes(), [1, 8, 7]);
    assert_eq!(result.to_vec()[40..44], [6783.0, 7224.0, 5388.0, 5910.0]);
}
