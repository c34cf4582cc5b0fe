use shapewise::prelude::*;

fn main() {
    let mut x = Tensor::<shape![2, 2]>::arange();
    let copy = x.clone();
    x.view_mut().t().assign(&copy);
    assert_eq!(x, [[0.0, 2.0], [1.0, 3.0]]);
}
