use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::arange();
    let result = x.index_add::<Axis<0>>(tensor![1, 0], &x);
    assert_eq!(result.sizes(), [2, 3]);
    assert_eq!(result.to_vec(), [3.0, 5.0, 7.0, 3.0, 5.0, 7.0]);
}
