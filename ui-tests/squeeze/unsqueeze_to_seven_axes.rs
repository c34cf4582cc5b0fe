use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![1, 1, 1, 1, 1, 2]>::zeros();
    let _ = x.unsqueeze::<Axis<0>>();
}
