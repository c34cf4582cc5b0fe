use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::zeros();
    let _ = x.index_add::<Axis<0>>(tensor![1], &x);
}
