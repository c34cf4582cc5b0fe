use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3, 4]>::arange();
    let result = x.permute::<Axes3<2, 0, 1>>();
    assert_eq!(result.sizes(), [4, 2, 3]);
    assert_eq!(result.to_vec()[17..21], [22.0, 3.0, 7.0, 11.0]);
}
