use shapewise::prelude::*;

fn main() {
    let _ = tensor![1.0, 3.0].pow(tensor![1.0, 2.0, 3.0]);
}
