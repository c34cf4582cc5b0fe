use shapewise::prelude::*;

fn main() {
    let mut x = Tensor::<shape![2, 3]>::arange();
    x.view_mut().select::<Axis<1>>(0).assign(tensor![1.0, 2.0]);
    assert_eq!(x, [[1.0, 1.0, 2.0], [2.0, 4.0, 5.0]]);
}
