use shapewise::Complex32;
use shapewise::prelude::*;

fn main() {
    let z = tensor![Complex32::new(-3.0, 4.0)];
    let _ = z.relu();
}
