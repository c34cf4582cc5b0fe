use shapewise::Complex32;
use shapewise::prelude::*;

fn main() {
    let z = tensor![Complex32::new(0.0, std::f32::consts::FRAC_PI_2)];
    let result = z.map(|z| z.exp());
    assert!((result[[0]] - Complex32::I).norm() < 1e-6, "{result}");
}
