use shapewise::prelude::*;

fn main() {
    let mut x = Tensor::<shape![2, 3]>::zeros();
    x.view_mut().select::<Axis<0>>(0).assign(tensor![1.0, 2.0]);
}
