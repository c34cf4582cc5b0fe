use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3, 4]>::arange();
    let y = Tensor::<shape![2, 4, 6]>::arange();
    let result = x.matmul(&y);
    assert_eq!(result.sizes(), [2, 3, 6]);
    assert_eq!(result.to_vec()[25..29], [2410.0, 2480.0, 2550.0, 2620.0]);
}
