use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::arange();
    let result = x.index_select::<Axis<1>>(tensor![0]);
    assert_eq!(result.sizes(), [2, 1]);
    assert_eq!(result.to_vec(), [0.0, 3.0]);
}
