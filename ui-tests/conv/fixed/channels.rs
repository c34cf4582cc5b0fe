use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![1, 3, 28, 28]>::arange();
    let y = Tensor::<shape![8, 3, 3, 3]>::ones();
    let result = x.conv2d::<1, 0>(&y);
    assert_eq!(result.sizes(), [1, 8, 26, 26]);
    assert_eq!(
        result.to_vec()[3862..3866],
        [35937.0, 35964.0, 35991.0, 36018.0]
    );
}
