use shapewise::prelude::*;

fn main() {
    let _ = tensor![1.0, 2.0] + tensor![1e-12f64, 0.0];
}
