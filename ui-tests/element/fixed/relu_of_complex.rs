use shapewise::Complex32;
use shapewise::prelude::*;

fn main() {
    let z = tensor![Complex32::new(-3.0, 4.0)];
    let result = z.map(|z| Complex32::new(z.re.max(0.0), z.im.max(0.0)));
    assert_eq!(result, [Complex32::new(0.0, 4.0)]);
}
