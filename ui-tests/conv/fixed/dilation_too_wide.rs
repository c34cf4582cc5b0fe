use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![1, 3, 9]>::arange();
    let y = Tensor::<shape![8, 3, 3]>::arange();
    let result = x.conv1d_with::<Slide<1, 0, 4>, 1>(&y);
    assert_eq!(result.sizes(), [1, 8, 1]);
    assert_eq!(
        result.to_vec(),
        [
            654.0, 1707.0, 2760.0, 3813.0, 4866.0, 5919.0, 6972.0, 8025.0
        ]
    );
}
