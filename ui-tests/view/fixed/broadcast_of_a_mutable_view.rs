use shapewise::prelude::*;

fn main() {
    let mut x = Tensor::<shape![3]>::arange();
    let result = x.view_mut().view().broadcast((Size::<2>, Size::<3>));
    assert_eq!(result.sizes(), [2, 3]);
    assert_eq!(result.to_vec(), [0.0, 1.0, 2.0, 0.0, 1.0, 2.0]);
}
