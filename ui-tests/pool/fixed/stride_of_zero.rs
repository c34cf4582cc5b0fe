use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![1, 3, 4, 4]>::arange();
    let result = x.avg_pool2d::<2, 2>();
    assert_eq!(result.sizes(), [1, 3, 2, 2]);
    assert_eq!(
        result.to_vec(),
        [
            2.5, 4.5, 10.5, 12.5, 18.5, 20.5, 26.5, 28.5, 34.5, 36.5, 42.5, 44.5
        ]
    );
}
