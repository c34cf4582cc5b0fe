use shapewise::prelude::*;

fn main() {
    let result = tensor![1.0, 2.0].cast::<f64>() + tensor![1e-12f64, 0.0];
    assert_eq!(result, [1.0 + 1e-12, 2.0]);
}
