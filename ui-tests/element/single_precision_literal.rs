use shapewise::prelude::*;

fn main() {
    let x = tensor![1.0f64];
    let _ = x * tensor![0.1];
}
