use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![1, 3]>::arange();
    let result = x.expand((Size::<4>, Size::<3>));
    assert_eq!(result.sizes(), [4, 3]);
    assert_eq!(
        result.to_vec(),
        [0.0, 1.0, 2.0, 0.0, 1.0, 2.0, 0.0, 1.0, 2.0, 0.0, 1.0, 2.0]
    );
}
