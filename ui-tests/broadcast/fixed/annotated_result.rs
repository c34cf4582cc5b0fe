use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![3, 1]>::arange();
    let result: Tensor<shape![3, 4]> = x + Tensor::<shape![4]>::arange();
    assert_eq!(result.sizes(), [3, 4]);
    assert_eq!(
        result.to_vec(),
        [0.0, 1.0, 2.0, 3.0, 1.0, 2.0, 3.0, 4.0, 2.0, 3.0, 4.0, 5.0]
    );
}
