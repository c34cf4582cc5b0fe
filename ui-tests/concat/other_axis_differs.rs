use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::zeros();
    let y = Tensor::<shape![4, 5]>::zeros();
    let _ = x.concat::<Axis<0>>(&y);
}
