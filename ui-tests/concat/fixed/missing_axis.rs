use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::arange();
    let y = Tensor::<shape![4, 3]>::arange();
    let result = x.concat::<Axis<0>>(&y);
    assert_eq!(result.sizes(), [6, 3]);
    assert_eq!(result.to_vec()[12..16], [6.0, 7.0, 8.0, 9.0]);
}
