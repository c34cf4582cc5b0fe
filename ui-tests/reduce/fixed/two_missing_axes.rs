use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::arange();
    let result = x.max_keepdim::<Axes2<0, 1>>();
    assert_eq!(result.sizes(), [1, 1]);
    assert_eq!(result.to_vec(), [5.0]);
}
