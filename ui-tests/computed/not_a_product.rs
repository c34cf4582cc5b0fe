use shapewise::prelude::*;

fn main() {
    let x = arange([4]);
    let _ = rearrange!(x, "(a b) -> b a");
}
