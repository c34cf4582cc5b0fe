use shapewise::prelude::*;

fn main() {
    let mut x = Tensor::<shape![2, 2]>::zeros();
    x.view_mut().t().assign(&x);
}
