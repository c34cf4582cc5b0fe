use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3, 4]>::zeros();
    let _ = x.mean::<Axes2<2, -1>>();
}
