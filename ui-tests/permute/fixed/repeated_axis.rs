use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3, 4]>::arange();
    let result = x.permute::<Axes3<0, 2, 1>>();
    assert_eq!(result.sizes(), [2, 4, 3]);
    assert_eq!(result.to_vec()[17..21], [21.0, 14.0, 18.0, 22.0]);
}
