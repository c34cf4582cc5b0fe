use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::arange();
    let result = x.index_select::<Axis<0>>(tensor![0]);
    assert_eq!(result.sizes(), [1, 3]);
    assert_eq!(result.to_vec(), [0.0, 1.0, 2.0]);
}
