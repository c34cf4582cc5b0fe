use shapewise::prelude::*;

fn main() {
    let _ = tensor![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]].inverse();
}
