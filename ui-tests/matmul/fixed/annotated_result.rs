use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::arange();
    let result: Tensor<shape![2, 5]> = x.matmul(Tensor::<shape![3, 5]>::arange());
    assert_eq!(result.sizes(), [2, 5]);
    assert_eq!(
        result.to_vec(),
        [25.0, 28.0, 31.0, 34.0, 37.0, 70.0, 82.0, 94.0, 106.0, 118.0]
    );
}
