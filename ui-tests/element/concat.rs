use shapewise::prelude::*;

fn main() {
    let x = tensor![1.0f64];
    let _ = x.concat::<Axis<0>>(tensor![0.1]);
}
