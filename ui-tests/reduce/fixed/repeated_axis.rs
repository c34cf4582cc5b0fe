use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3, 4]>::arange();
    let result = x.mean::<Axes2<1, -1>>();
    assert_eq!(result.sizes(), [2]);
    assert_eq!(result.to_vec(), [5.5, 17.5]);
}
