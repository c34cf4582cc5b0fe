use shapewise::prelude::*;

fn main() {
    let x = tensor![1.0f64];
    let result = x.concat::<Axis<0>>(tensor![0.1f64]);
    assert_eq!(result, [1.0, 0.1]);
}
