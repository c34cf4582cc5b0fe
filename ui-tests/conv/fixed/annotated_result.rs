use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![1, 3, 28, 28]>::arange();
    let result: Tensor<shape![1, 8, 28, 28]> =
        x.conv2d::<1, 2>(Tensor::<shape![8, 3, 5, 5]>::ones());
    assert_eq!(result.sizes(), [1, 8, 28, 28]);
    assert_eq!(
        result.to_vec()[4480..4484],
        [60525.0, 80730.0, 100950.0, 101025.0]
    );
}
