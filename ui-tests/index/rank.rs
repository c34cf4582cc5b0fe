use shapewise::prelude::*;

fn main() {
    let _ = Tensor::<shape![2, 3]>::zeros()[[1]];
}
