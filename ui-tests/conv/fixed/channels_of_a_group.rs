use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![1, 6, 9]>::arange();
    let y = Tensor::<shape![8, 3, 3]>::arange();
    let result = x.conv1d_with::<Slide<1>, 2>(&y);
    assert_eq!(result.sizes(), [1, 8, 7]);
    assert_eq!(
        result.to_vec()[40..44],
        [18690.0, 19131.0, 19482.0, 20004.0]
    );
}
