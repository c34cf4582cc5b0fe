use shapewise::Complex32;
use shapewise::prelude::*;

fn main() {
    let z = tensor![Complex32::new(-3.0, 4.0)];
    let result = tensor![2.0].cast::<Complex32>() * z;
    assert_eq!(result, [Complex32::new(-6.0, 8.0)]);
}
