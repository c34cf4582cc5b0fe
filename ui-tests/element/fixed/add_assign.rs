use shapewise::prelude::*;

fn main() {
    let mut x = tensor![0.0f64];
    x += tensor![0.1f64];
    assert_eq!(x, [0.1]);
}
