use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3, 4]>::arange();
    let result = x.reshape::<shape![4, 6]>();
    assert_eq!(result.sizes(), [4, 6]);
    assert_eq!(result.to_vec()[17..21], [17.0, 18.0, 19.0, 20.0]);
}
