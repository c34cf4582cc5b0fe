use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![1, 3, 28, 28]>::arange();
    let y = Tensor::<shape![8, 3, 5, 5]>::ones();
    let result = x.conv2d::<1, 0>(&y);
    assert_eq!(result.sizes(), [1, 8, 24, 24]);
    assert_eq!(
        result.to_vec()[3291..3295],
        [99075.0, 99150.0, 99225.0, 99300.0]
    );
}
