use shapewise::prelude::*;

fn main() {
    let x = tensor![1.0f64];
    let result = x * tensor![0.1f64];
    assert_eq!(result, [0.1]);
}
