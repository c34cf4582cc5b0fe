use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![1, 3, 4, 4]>::arange();
    let y = Tensor::<shape![8, 3, 7, 7]>::ones();
    let result = x.conv2d::<1, 2>(&y);
    assert_eq!(result.sizes(), [1, 8, 2, 2]);
    assert_eq!(result.to_vec()[22..26], [1128.0, 1128.0, 1128.0, 1128.0]);
}
